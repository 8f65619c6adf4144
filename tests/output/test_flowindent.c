/* The depth and the columns of -F. */
#include "output/fixtures.h"

#include "output/text/firing_lines.h"
#include "output/text/flowindent.h"

#include <malloc.h>

#define PROBE(function, name, kind) (&(struct probe){1, {"p", "m", function, name}, kind})

static const struct probe *const call = PROBE("f", "entry", PROBE_FLOW_CALL);
static const struct probe *const back = PROBE("f", "return", PROBE_FLOW_RETURN);
static const struct probe *const ask = PROBE("read", "entry", PROBE_FLOW_SYSCALL);
static const struct probe *const answer = PROBE("read", "return", PROBE_FLOW_SYSRETURN);
static const struct probe *const mark = PROBE("f", "mark", PROBE_FLOW_NONE);

#define STACK UINT64_C(0x7ff000000000)

struct step {
    const struct probe *probe;
    uint64_t stack_pointer;
    unsigned depth;
};

static void assert_steps(const struct step *steps)
{
    struct flow *flow = flow_create();
    for (size_t index = 0; steps[index].probe; index++) {
        struct firing firing = {steps[index].probe, index, .thread = 1, .stack_pointer = steps[index].stack_pointer};
        unsigned depth = flow_follow(flow, &firing).depth;
        if (depth != steps[index].depth)
            fail_msg("step %zu is at depth %u, not %u", index, depth, steps[index].depth);
    }
    flow_destroy(flow);
}

#define STEPS(...) assert_steps((const struct step[]){__VA_ARGS__, {0}})

TEST(calls_and_system_calls_nest)
{
    STEPS({call, STACK, 0}, {call, STACK - 16, 1}, {ask, 0, 2}, {mark, 0, 3}, {answer, 0, 2}, {back, STACK - 16, 1},
          {mark, 0, 1}, {back, STACK, 0});
    STEPS({call, 0, 0}, {call, 0, 1}, {back, 0, 1}, {back, 0, 0});
}

TEST(a_jump_out_of_calls_ends_them)
{
    STEPS({call, STACK, 0}, {call, STACK - 16, 1}, {call, STACK - 32, 2}, {call, STACK - 16, 1}, {back, STACK - 16, 1});
    STEPS({call, STACK, 0}, {call, STACK - 16, 1}, {call, STACK - 32, 2}, {back, STACK, 0}, {mark, 0, 0});
    STEPS({call, STACK, 0}, {call, STACK - 32, 1}, {call, STACK - 48, 2}, {call, STACK - 16, 1}, {back, STACK - 16, 1},
          {ask, 0, 1}, {answer, 0, 1}, {call, STACK - 64, 1});
    STEPS({call, STACK - 16, 0}, {call, STACK - 32, 1}, {call, STACK, 0});
}

TEST(a_function_that_pops_its_arguments_leaves_nothing_open)
{
    const struct probe *resolve = PROBE("resolve", "entry", PROBE_FLOW_CALL);
    const struct probe *resolved = PROBE("resolve", "return", PROBE_FLOW_RETURN);
    STEPS({resolve, STACK - 16, 0}, {resolved, STACK, 0}, {call, STACK, 0}, {resolve, STACK - 32, 1},
          {resolved, STACK - 16, 1}, {call, STACK - 16, 1}, {back, STACK - 16, 1}, {back, STACK, 0});
}

TEST(missing_entries_and_returns_do_not_drift)
{
    STEPS({call, STACK, 0}, {call, STACK - 16, 1}, {call, STACK - 16, 1}, {call, STACK, 0});
    STEPS({call, STACK, 0}, {back, STACK - 32, 1}, {back, STACK - 16, 1}, {back, STACK, 0}, {back, STACK + 16, 0});
    STEPS({ask, 0, 0}, {ask, 0, 0}, {answer, 0, 0}, {answer, 0, 0}, {ask, 0, 0}, {call, STACK, 0});
}

TEST(a_signal_handler_on_its_own_stack_leaves_the_rest_in_place)
{
    static const uint64_t far_stacks[] = {STACK + (1 << 24), 0x600000};
    for (size_t index = 0; index < COUNT_OF(far_stacks); index++) {
        uint64_t other = far_stacks[index];
        STEPS({call, STACK, 0}, {call, STACK - 16, 1}, {call, other, 2}, {call, other - 16, 3}, {back, other - 16, 3},
              {back, other, 2}, {call, STACK - 32, 2});
        STEPS({call, STACK, 0}, {call, STACK - 16, 1}, {call, other, 2}, {call, STACK - 8, 1});
    }
    /* The handler's stack is an array in the outermost call. */
    STEPS({call, STACK, 0}, {call, STACK - 9000, 1}, {call, STACK - 9016, 2}, {call, STACK - 9032, 3},
          {back, STACK - 9032, 3}, {call, STACK - 100, 3}, {back, STACK - 100, 3}, {back, STACK - 9016, 2},
          {call, STACK - 9024, 2});
}

TEST(depth_is_right_on_the_way_back_from_any_depth)
{
    enum { DEPTH = 9000 };
    struct flow *flow = flow_create();
    struct firing firing = {.thread = 1};
    for (unsigned step = 0; step < 2 * DEPTH; step++) {
        unsigned depth = step < DEPTH ? step : 2 * DEPTH - 1 - step;
        firing.probe = step < DEPTH ? call : back;
        firing.timestamp = step;
        firing.stack_pointer = STACK - UINT64_C(16) * depth;
        assert_int_equal(flow_follow(flow, &firing).depth, depth);
    }
    flow_destroy(flow);
}

TEST(memory_is_bounded_in_threads_and_in_depth)
{
    size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
    struct flow *flow = flow_create();
    for (unsigned step = 0; step < 300000; step++) {
        assert_int_equal(flow_follow(flow, &(struct firing){call, step, .thread = 2 + step, STACK}).depth, 0);
        if (step % 30 == 0)
            assert_int_equal(flow_follow(flow, &(struct firing){call, step, .thread = 1, STACK - step}).depth,
                             step / 30);
    }
    assert_in_range(mallinfo2().uordblks + mallinfo2().hblkhd, 0, before + (4 << 20));
    flow_destroy(flow);
}

static void assert_lines(const struct firing *firings, const char *expected)
{
    struct options options = {.flowindent = true};
    struct printer printer = new_printer(&options);
    struct lines lines = {0};
    for (char letter = 'a'; firings->probe; firings++, letter++) {
        lines_begin(&lines, &printer, firings);
        text_append(&printer.text, &letter, 1);
        lines_end(&lines, &printer);
    }
    lines_free(&lines);
    assert_page(&printer, expected);
}

TEST(clauses_of_one_firing_have_one_arrow)
{
    assert_lines((const struct firing[]){{call, 1, 0, 7, STACK},
                                         {call, 1, 0, 7, STACK},
                                         {mark, 2, 1, 99},
                                         {back, 3, 1, 7, STACK},
                                         {back, 3, 1, 7, STACK},
                                         {0}},
                 "CPU FUNCTION                                 \n"
                 "  0  -> f                                     a\n"
                 "  0   | f:entry                               b\n"
                 "  1 | f:mark                                  c\n"
                 "  1   | f:return                              d\n"
                 "  1  <- f                                     e\n");
}

TEST(threads_are_named_once_there_are_two)
{
    assert_lines((const struct firing[]){{call, 1, 0, 7, STACK}, {ask, 2, 0, 8}, {ask, 3, 0, 7}, {0}},
                 "CPU FUNCTION                                 \n"
                 "  0  -> f                                     a\n"
                 "--- thread 8 (above: thread 7)\n"
                 "  0  => read                                  b\n"
                 "--- thread 7\n"
                 "  0    => read                                c\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_and_system_calls_nest),
        cmocka_unit_test(a_jump_out_of_calls_ends_them),
        cmocka_unit_test(a_function_that_pops_its_arguments_leaves_nothing_open),
        cmocka_unit_test(missing_entries_and_returns_do_not_drift),
        cmocka_unit_test(a_signal_handler_on_its_own_stack_leaves_the_rest_in_place),
        cmocka_unit_test(depth_is_right_on_the_way_back_from_any_depth),
        cmocka_unit_test(memory_is_bounded_in_threads_and_in_depth),
        cmocka_unit_test(clauses_of_one_firing_have_one_arrow),
        cmocka_unit_test(threads_are_named_once_there_are_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
