/* Whatever firings come, a flow is a set of well-formed trees, and no moment is charged twice. */
#include "harness/unit.h"

#include "tools/flow/call_pairing.h"

#include <stdlib.h>

enum { THREADS = 3, STEPS = 4000 };

static const char *const names[] = {"f", "g", "main.h", "swapcontext", "setcontext", "longjmp", "setjmp"};
static const char *const system_calls[] = {"read", "rt_sigreturn", "exit", "execve"};

struct probes_of_test {
    struct probe functions[COUNT_OF(names)][2], calls[COUNT_OF(system_calls)][2];
};

static unsigned draw(unsigned *seed, size_t limit)
{
    return rand_r(seed) % limit;
}

static uint64_t draw_position(unsigned *seed)
{
    static const uint64_t stacks[] = {0x7ff000000000, 0x7feffffff000, 0x7fefffff0000, 0x600000, 0x602000, 56};
    return stacks[draw(seed, COUNT_OF(stacks))] - UINT64_C(8) * draw(seed, 8);
}

static void take_step(struct call_pairing *pairing, struct profile *profile, const struct probes_of_test *probes,
                      unsigned *seed, uint64_t time)
{
    bool is_return = draw(seed, 2);
    const struct probe *probe = draw(seed, 16) ? &probes->functions[draw(seed, COUNT_OF(names))][is_return]
                                               : &probes->calls[draw(seed, COUNT_OF(system_calls))][is_return];
    const struct firing firing = {probe, time, .thread = 1 + (pid_t)draw(seed, THREADS), draw_position(seed)};
    const struct routine *routine = routines_intern(&profile->routines, ROUTINE_USER, "m", probe->name.function);
    if (draw(seed, 500) == 0)
        call_pairing_lose(pairing, &(struct record_gap){time, time + draw(seed, 50), draw(seed, 16)});
    else if (draw(seed, 30) == 0)
        call_pairing_jump(pairing, &firing, draw_position(seed));
    else if (is_return)
        call_pairing_leave(pairing, &firing, 0);
    else
        call_pairing_enter(pairing, &firing, draw(seed, 5) ? routine : NULL);
}

static uint64_t count_calls(const struct call_log *log, const struct profile *profile)
{
    uint64_t count = 0;
    VECTOR_EACH(stack, log) {
        for (size_t index = 0; index < (*stack)->count; index++) {
            const struct logged_call *call = &(*stack)->calls[index];
            assert_in_range(call->depth, 0, index ? call[-1].depth + 1 : 0);
            assert_in_range(logged_call_suspended(call), 0, call->duration);
            count += profile->routines.items[call->routine]->kind != ROUTINE_LABEL;
        }
    }
    return count;
}

static void check_seed(const struct probes_of_test *probes, unsigned seed)
{
    SCOPED(profile_free) struct profile profile = {0};
    SCOPED(call_log_free) struct call_log log = {0};
    const struct call_filter filter = {seed % 3 ? CALL_ACCOUNTS_DEEPEST : 3, seed % 2 ? 0 : 60};
    struct call_pairing *pairing = call_pairing_create(&(struct call_pairing_setup){&profile, &log, filter});
    for (uint64_t step = 1; step <= STEPS; step++)
        take_step(pairing, &profile, probes, &seed, 10 * step);
    call_pairing_finish(pairing, UINT64_C(10) * STEPS);
    profile_finish(&profile);

    uint64_t calls = 0;
    for (size_t index = 0; index < profile.routines.count; index++)
        calls += profile.costs[index].calls;
    assert_true(calls > 0);
    assert_int_equal(calls, count_calls(&log, &profile));
    assert_int_equal(calls, call_pairing_accounts(pairing)->calls);
    assert_in_range(profile.root.total, 1, THREADS * (10 * STEPS + 50));
    call_pairing_destroy(pairing);
}

TEST(any_firings_give_well_formed_trees)
{
    struct probes_of_test probes;
    for (unsigned side = 0; side < 2; side++) {
        for (size_t index = 0; index < COUNT_OF(names); index++)
            probes.functions[index][side] =
                (struct probe){1, {.function = names[index]}, side ? PROBE_FLOW_RETURN : PROBE_FLOW_CALL};
        for (size_t index = 0; index < COUNT_OF(system_calls); index++)
            probes.calls[index][side] =
                (struct probe){1, {.function = system_calls[index]}, side ? PROBE_FLOW_SYSRETURN : PROBE_FLOW_SYSCALL};
    }
    for (unsigned seed = 0; seed < 120; seed++)
        check_seed(&probes, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_firings_give_well_formed_trees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
