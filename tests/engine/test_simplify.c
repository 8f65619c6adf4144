/* Inlining across the routines of a program. */
#include "engine/programs.h"

#include "engine/process/optimize/simplify.h"

static struct arena arena;

static struct routine_codes simplified(const struct bpf_insn *instructions, size_t count)
{
    struct linked_program program = program_of(instructions, count, &arena);
    return simplify_program(&program, UINT64_C(1) << 40, &arena);
}

static size_t count_calls(const struct routine_code *routine)
{
    size_t count = 0;
    VECTOR_EACH(step, &routine->steps)
        count += step_is_call(step);
    return count;
}

TEST(a_short_callee_is_inlined_folded_and_dropped)
{
    const struct bpf_insn code[] = {ALU_CONSTANT(BPF_MOV, 1, 21), CALL(1), EXIT, ALU(BPF_MOV, 0, 1),
                                    ALU_CONSTANT(BPF_MUL, 0, 2),  EXIT};
    struct routine_codes routines = simplified(code, COUNT_OF(code));
    assert_int_equal(routines.items[0].steps.count, 2);
    assert_int_equal(routines.items[0].steps.items[0].value, 42);
    assert_int_equal(routines.items[1].steps.count, 0);
}

TEST(an_inlined_callee_gets_stack_below_its_callers)
{
    const struct bpf_insn code[] = {STORE(10, -8, 1), CALL(2), LOAD(0, 10, -8), EXIT, STORE(10, -8, 2), EXIT};
    struct routine_codes routines = simplified(code, COUNT_OF(code));
    assert_int_equal(count_calls(&routines.items[0]), 0);
    assert_int_equal(routines.items[0].stack_size, 16);
    assert_int_equal(routines.items[0].steps.items[1].offset, -16);
}

TEST(a_callee_stays_if_the_caller_needs_all_the_saved_registers)
{
    const struct bpf_insn code[] = {LOAD(6, 1, 0),
                                    LOAD(7, 1, 8),
                                    LOAD(8, 1, 16),
                                    LOAD(9, 1, 24),
                                    CALL(5),
                                    ALU(BPF_ADD, 0, 6),
                                    ALU(BPF_ADD, 0, 7),
                                    ALU(BPF_ADD, 0, 8),
                                    ALU(BPF_ADD, 0, 9),
                                    EXIT,
                                    LOAD(6, 1, 0),
                                    LOAD(0, 6, 0),
                                    EXIT};
    struct routine_codes routines = simplified(code, COUNT_OF(code));
    assert_int_equal(count_calls(&routines.items[0]), 1);
    assert_int_equal(routines.items[1].steps.count, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_callee_is_inlined_folded_and_dropped),
        cmocka_unit_test(an_inlined_callee_gets_stack_below_its_callers),
        cmocka_unit_test(a_callee_stays_if_the_caller_needs_all_the_saved_registers),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
