/* Follows the routes of probe/call_routes.h. `registers` is the address of the thread's saved ones. */
#include "probe/call_routes.h"

#include "probe/kernel/calls.h"

enum { EMPTY_PATH_FLAG = 0x1000 };

__attribute__((noinline)) u64 rt_route_operand(u64 registers, u64 operand)
{
    u64 value = call_operand(registers, operand & RT_CALL_ARGUMENT_BITS);
    u64 form = operand & ~(u64)RT_CALL_ARGUMENT_BITS;
    if (!form)
        return value;
    u64 words[2] = {0, 0};
    if (helper_read_user(words, sizeof words, value) != 0)
        return -1;
    if (form == RT_MILLISECONDS_AT)
        return words[0] * 1000 + (words[1] + 999999) / 1000000;
    return form == RT_FIRST_WORD_AT ? words[0] : words[1];
}

__attribute__((noinline)) u64 rt_route_applies(u64 registers, u64 route, u64 is_new_thread)
{
    const struct rt_call_test *test = rt_at(route);
    if (test->kind == RT_TEST_CLONE_FLAGS && is_new_thread)
        return false;
    u64 bits = test->mask ? rt_route_operand(registers, test->operand) : 0;
    if (test->kind == RT_TEST_PATH_FLAGS && bits & EMPTY_PATH_FLAG) {
        u8 first = 0;
        helper_read_user(&first, sizeof first, rt_route_operand(registers, 2));
        if (first)
            bits &= ~(u64)EMPTY_PATH_FLAG;
    }
    return ((bits & test->mask) == test->value) != (test->kind == RT_TEST_UNEQUAL);
}

u64 rt_choose_route(u64 registers, u64 routes, u64 returns_zero)
{
    u64 ids = helper_pid_and_tid();
    u64 is_new_thread = returns_zero && ids >> 32 != (u32)ids;
#pragma unroll
    for (unsigned index = 1; index < RT_CALL_ROUTES; index++) {
        if (rt_route_applies(registers, routes, is_new_thread))
            break;
        routes += sizeof(struct rt_call_route);
    }
    return routes;
}

/* They go into the firing's arguments from the index `first` on. */
u64 rt_route_arguments(u64 scratch, u64 registers, u64 route, u64 first)
{
#pragma unroll
    for (unsigned index = 0; index < RT_CALL_ARGUMENTS; index++) {
        u64 value = rt_route_operand(registers, ((const struct rt_call_route *)rt_at(route))->operands[index]);
        *(u64 *)rt_at(scratch + offsetof(struct rt_scratch, arguments) + (first + index) * sizeof value) = value;
    }
    return 0;
}
