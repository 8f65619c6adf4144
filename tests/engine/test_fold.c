/* Arithmetic on terms. */
#include "harness/unit.h"

#include "engine/process/optimize/fold.h"

#define MEMORY UINT64_C(0x7f0000000000)

static struct arena arena;
static const struct surroundings surroundings = {MEMORY, 1 << 20};

static struct folder new_folder(void)
{
    return (struct folder){&arena, &surroundings, ARENA_NEW(&arena, struct block)};
}

static struct term unknown(struct folder *folder, uint64_t most)
{
    struct step *step = fold_add(folder, STEP_PARAMETER, 0, NULL, 0);
    step->bounds.most = most;
    return (struct term){step};
}

static struct term with_constant(struct folder *folder, uint8_t operation, struct term term, uint64_t constant)
{
    return fold_arithmetic(folder, BPF_ALU64 | operation, term, term_constant(constant));
}

TEST(constants_need_no_step)
{
    struct folder folder = new_folder();
    assert_true(term_equals(with_constant(&folder, BPF_MUL, term_constant(6), 7), term_constant(42)));
    assert_int_equal(folder.step_count, 0);
}

TEST(arithmetic_on_32_bits_clears_the_rest)
{
    struct folder folder = new_folder();
    assert_int_equal(fold_arithmetic(&folder, BPF_ALU | BPF_SUB, term_constant(-1), term_constant(1)).addend,
                     0xfffffffe);
}

TEST(a_comparison_is_decided_by_constants_or_by_bounds)
{
    struct folder folder = new_folder();
    struct term byte = unknown(&folder, 255);
    assert_int_equal(fold_comparison(&folder, BPF_JMP | BPF_JSLT, term_constant(-1), term_constant(0)), OUTCOME_HOLDS);
    assert_int_equal(fold_comparison(&folder, BPF_JMP | BPF_JLT, term_constant(-1), term_constant(0)), OUTCOME_FAILS);
    assert_int_equal(fold_comparison(&folder, BPF_JMP | BPF_JLT, byte, term_constant(256)), OUTCOME_HOLDS);
    assert_int_equal(fold_comparison(&folder, BPF_JMP | BPF_JLT, byte, term_constant(255)), OUTCOME_UNKNOWN);
}

TEST(a_mask_goes_only_if_it_changes_nothing)
{
    struct folder folder = new_folder();
    struct term small = unknown(&folder, 1000);
    struct term within = with_constant(&folder, BPF_ADD, small, 23);
    struct term beyond = with_constant(&folder, BPF_ADD, small, 24);
    struct term below = with_constant(&folder, BPF_SUB, small, 1);
    assert_true(term_equals(with_constant(&folder, BPF_AND, within, 1023), within));
    assert_false(term_equals(with_constant(&folder, BPF_AND, beyond, 1023), beyond));
    assert_false(term_equals(with_constant(&folder, BPF_AND, below, 1023), below));
}

TEST(an_address_in_the_memory_needs_no_step)
{
    struct folder folder = new_folder();
    struct term offset = unknown(&folder, UINT64_MAX);
    assert_ptr_equal(fold_offset(&folder, with_constant(&folder, BPF_ADD, offset, MEMORY), 8).step, offset.step);
    assert_ptr_not_equal(with_constant(&folder, BPF_ADD, offset, 2 * MEMORY).step, offset.step);
}

TEST(a_value_is_made_once_but_not_taken_from_a_block_that_may_not_have_run)
{
    struct folder folder = new_folder();
    struct block *start = folder.block;
    struct term value = unknown(&folder, UINT64_MAX);
    struct term thrice = with_constant(&folder, BPF_MUL, value, 3);
    folder.block = &(struct block){1, start};
    struct term fivefold = with_constant(&folder, BPF_MUL, value, 5);
    folder.block = &(struct block){2, start};
    assert_true(term_equals(with_constant(&folder, BPF_MUL, value, 3), thrice));
    assert_false(term_equals(with_constant(&folder, BPF_MUL, value, 5), fivefold));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_need_no_step),
        cmocka_unit_test(arithmetic_on_32_bits_clears_the_rest),
        cmocka_unit_test(a_comparison_is_decided_by_constants_or_by_bounds),
        cmocka_unit_test(a_mask_goes_only_if_it_changes_nothing),
        cmocka_unit_test(an_address_in_the_memory_needs_no_step),
        cmocka_unit_test(a_value_is_made_once_but_not_taken_from_a_block_that_may_not_have_run),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
