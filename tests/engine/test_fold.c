/* Folding within one routine. */
#include "harness/unit.h"

#include "engine/process/optimize/fold.h"

#define MEMORY UINT64_C(0x7f0000000000)
#define SET(to, constant)                                                                                              \
    {                                                                                                                  \
        STEP_WIDE_LOAD, to, .value = (constant)                                                                        \
    }
#define COPY(to, from)                                                                                                 \
    {                                                                                                                  \
        BPF_ALU64 | BPF_MOV | BPF_X, to, from                                                                          \
    }
#define EXIT                                                                                                           \
    {                                                                                                                  \
        BPF_JMP | BPF_EXIT                                                                                             \
    }
#define FOLDED(...) folded((struct step[]){__VA_ARGS__}, sizeof(struct step[]){__VA_ARGS__} / sizeof(struct step))

static struct steps folded(struct step *items, size_t count)
{
    struct steps steps = {.items = items, .count = count};
    fold_steps(&steps, MEMORY);
    return steps;
}

static void assert_returns(struct steps steps, uint64_t value)
{
    assert_int_equal(steps.count, 2);
    assert_int_equal(steps.items[0].code, STEP_WIDE_LOAD);
    assert_int_equal(steps.items[0].value, value);
}

TEST(constants_become_one_load)
{
    assert_returns(FOLDED(SET(1, 6), SET(0, 7), {BPF_ALU64 | BPF_MUL | BPF_X, 0, 1}, EXIT), 42);
}

TEST(arithmetic_on_32_bits_clears_the_rest)
{
    assert_returns(FOLDED(SET(0, -1), {BPF_ALU | BPF_SUB | BPF_K, 0, .value = 1}, EXIT), 0xfffffffe);
}

TEST(a_branch_that_always_goes_one_way_goes_with_the_other_arm)
{
    assert_returns(FOLDED(SET(1, -1), SET(0, 1), {BPF_JMP | BPF_JSLT | BPF_K, 1, .target = 4}, SET(0, 2), EXIT), 1);
    assert_returns(FOLDED(SET(1, -1), SET(0, 1), {BPF_JMP | BPF_JLT | BPF_K, 1, .target = 4}, SET(0, 2), EXIT), 2);
}

TEST(what_a_loop_changes_is_no_constant)
{
    struct steps steps = FOLDED(SET(0, 9), {BPF_ALU64 | BPF_SUB | BPF_K, 0, .value = 1},
                                {BPF_JMP | BPF_JNE | BPF_K, 0, .target = 1}, EXIT);
    assert_int_equal(steps.count, 4);
    assert_int_equal(steps.items[2].target, 1);
}

TEST(a_copy_is_read_through_its_original_until_that_changes)
{
    struct steps steps = FOLDED(COPY(6, 1), {BPF_LDX | BPF_MEM | BPF_DW, 0, 6}, EXIT);
    assert_int_equal(steps.count, 2);
    assert_int_equal(steps.items[0].from, 1);
    steps = FOLDED(COPY(6, 1), {BPF_JMP | BPF_CALL, .value = 5}, {BPF_LDX | BPF_MEM | BPF_DW, 0, 6}, EXIT);
    assert_int_equal(steps.count, 4);
    assert_int_equal(steps.items[2].from, 6);
}

TEST(the_address_of_the_memory_comes_from_its_register_and_a_store_stays)
{
    struct steps steps = FOLDED(SET(1, MEMORY), {BPF_STX | BPF_MEM | BPF_DW, 1, 2}, EXIT);
    assert_int_equal(steps.count, 2);
    assert_int_equal(steps.items[0].to, REGISTER_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_become_one_load),
        cmocka_unit_test(arithmetic_on_32_bits_clears_the_rest),
        cmocka_unit_test(a_branch_that_always_goes_one_way_goes_with_the_other_arm),
        cmocka_unit_test(what_a_loop_changes_is_no_constant),
        cmocka_unit_test(a_copy_is_read_through_its_original_until_that_changes),
        cmocka_unit_test(the_address_of_the_memory_comes_from_its_register_and_a_store_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
