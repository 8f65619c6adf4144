/* What is left of whole programs. */
#include "engine/programs.h"

#include "engine/process/optimize/simplify.h"

/* With the memory at 0, the entry's first parameter is the address of its scratch area. */
enum { WORD = 1024 };

static struct arena arena;

#define SIMPLIFIED(is_cold, ...)                                                                                       \
    simplified((struct bpf_insn[]){__VA_ARGS__}, sizeof(struct bpf_insn[]){__VA_ARGS__} / sizeof(struct bpf_insn),     \
               is_cold)

static struct routines simplified(const struct bpf_insn *instructions, size_t count, bool is_cold)
{
    static const struct surroundings surroundings = {0, 1 << 20, 4096, 1 << 16};
    struct linked_program program = program_of(instructions, count, is_cold, &arena);
    return simplify_program(&program, &surroundings, &arena);
}

/* In the entry. */
static struct steps steps_of_kind(struct routines routines, enum step_kind kind)
{
    struct steps found = {0};
    VECTOR_EACH(block, &routines.items[routines.count - 1]->blocks)
        VECTOR_EACH(step, &(*block)->steps)
            if ((*step)->kind == kind)
                VECTOR_PUSH(&arena, &found, *step);
    return found;
}

static bool returns(struct routines routines, uint64_t value)
{
    struct steps ends = steps_of_kind(routines, STEP_RETURN);
    return ends.count == 1 && term_equals(ends.items[0]->operands.items[0], term_constant(value));
}

TEST(a_callee_is_inlined_and_folded_unless_it_is_cold)
{
    for (int is_cold = 0; is_cold < 2; is_cold++) {
        struct routines routines = SIMPLIFIED(is_cold, ALU_CONSTANT(BPF_MOV, 1, 21), CALL(1), EXIT, ALU(BPF_MOV, 0, 1),
                                              ALU_CONSTANT(BPF_MUL, 0, 2), EXIT);
        assert_int_equal(routines.count, 1 + is_cold);
        assert_int_equal(returns(routines, 42), !is_cold);
    }
}

TEST(a_branch_that_always_goes_one_way_goes_with_the_other_arm)
{
    struct routines routines =
        SIMPLIFIED(false, ALU_CONSTANT(BPF_MOV, 0, 1), {BPF_JMP | BPF_JGT | BPF_K, 0, .off = 1}, STORE(2, 0, 0), EXIT);
    assert_int_equal(steps_of_kind(routines, STEP_BRANCH).count + steps_of_kind(routines, STEP_STORE).count, 0);
}

TEST(what_a_loop_changes_is_no_constant)
{
    struct routines routines = SIMPLIFIED(false, ALU_CONSTANT(BPF_MOV, 0, 9), ALU_CONSTANT(BPF_SUB, 0, 1),
                                          {BPF_JMP | BPF_JNE | BPF_K, 0, .off = -2}, EXIT);
    assert_int_equal(steps_of_kind(routines, STEP_PHI).count, 1);
    assert_int_equal(steps_of_kind(routines, STEP_BRANCH).count, 1);
}

TEST(an_inlined_callee_has_a_frame_of_its_own)
{
    struct routines routines = SIMPLIFIED(false, ALU_CONSTANT(BPF_MOV, 1, 7), STORE(10, -8, 1), CALL(2),
                                          LOAD(0, 10, -8), EXIT, STORE(10, -8, 2), EXIT);
    assert_true(returns(routines, 7));
    assert_int_equal(steps_of_kind(routines, STEP_STORE).count, 0);
    assert_int_equal(routines.items[0]->frames_size, 16);
}

TEST(the_scratch_area_is_remembered_until_a_store_that_may_reach_it)
{
    assert_true(returns(SIMPLIFIED(false, ALU_CONSTANT(BPF_MOV, 0, 7), STORE(1, WORD, 0), STORE(1, WORD + 8, 2),
                                   LOAD(0, 1, WORD), EXIT),
                        7));
    assert_false(returns(
        SIMPLIFIED(false, ALU_CONSTANT(BPF_MOV, 0, 7), STORE(1, WORD, 0), STORE(2, 0, 2), LOAD(0, 1, WORD), EXIT), 7));
    assert_false(returns(SIMPLIFIED(true, ALU(BPF_MOV, 6, 1), ALU_CONSTANT(BPF_MOV, 0, 7), STORE(1, WORD, 0), CALL(2),
                                    LOAD(0, 6, WORD), EXIT, STORE(1, WORD, 2), EXIT),
                         7));
}

TEST(other_memory_is_read_each_time)
{
    struct routines routines = SIMPLIFIED(false, LOAD(0, 2, 0), LOAD(1, 2, 0), ALU(BPF_SUB, 0, 1), EXIT);
    assert_int_equal(steps_of_kind(routines, STEP_LOAD).count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callee_is_inlined_and_folded_unless_it_is_cold),
        cmocka_unit_test(a_branch_that_always_goes_one_way_goes_with_the_other_arm),
        cmocka_unit_test(what_a_loop_changes_is_no_constant),
        cmocka_unit_test(an_inlined_callee_has_a_frame_of_its_own),
        cmocka_unit_test(the_scratch_area_is_remembered_until_a_store_that_may_reach_it),
        cmocka_unit_test(other_memory_is_read_each_time),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
