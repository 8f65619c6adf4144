/* Holds a thread in its loader until the tracer has looked at what it has loaded.
 *
 * A signal that stopped it would show to its parent, and would outlast a tracer that is killed. So it waits in the
 * uprobe. A program has no way to sleep for a time, but reading another task's memory lets others have the CPU on every
 * kernel. */
#include "probe/kernel/firing.h"
#include "probe/targets.h"

extern u8 rt_calls[];

enum { FORCE_WAKEUP = 2, TASK_IS_ENDING = 4, TASK_IS_STOPPED = 4 };

#define PATIENCE UINT64_C(1000000000)
#define PATIENCE_WHILE_SERVED (10 * PATIENCE)

static long (*const helper_ring_output)(void *ring, const void *bytes, u64 size, u64 flags) = (void *)130;
static long (*const helper_read_task)(void *to, u64 size, u64 address, void *task, u64 flags) = (void *)191;

RT_INLINE struct rt_targets *targets(void)
{
    return rt_aligned(RT_CONSTANT(targets));
}

RT_INLINE u64 *place_of(u64 hold)
{
    return rt_aligned(RT_CONSTANT(targets) + offsetof(struct rt_targets, holds) +
                      (hold >> 32) % RT_HOLDS * sizeof(u64));
}

RT_INLINE bool is_attended(void)
{
    u64 tracer = RT_READ(targets()->tracer_task);
    return tracer && !RT_READ(targets()->is_away) &&
           !(kernel_int(tracer + RT_OFFSET(task_struct, flags)) & TASK_IS_ENDING) &&
           !(kernel_int(tracer + RT_OFFSET(task_struct, __state)) & TASK_IS_STOPPED);
}

/* One round of a wait: for the thread's place to be free, or then for the tracer to free it. Returns whether the wait
 * is over. */
__attribute__((noinline)) u64 rt_await_tracer(u64 hold, u64 start, u64 address, u64 has_place)
{
    u64 *place = place_of(hold);
    if (has_place ? RT_READ(*place) != hold : !RT_READ(*place) && !__sync_val_compare_and_swap(place, 0, hold))
        return true;
    u64 nothing = 0;
    helper_read_task(&nothing, 1, address, helper_typed_task(), 0);
    if (helper_clock() - start > (RT_READ(targets()->is_busy) ? PATIENCE_WHILE_SERVED : PATIENCE))
        RT_READ(targets()->is_away) = true;
    return !is_attended();
}

struct wait {
    u64 hold, start, address;
};

static long await_place(__attribute__((unused)) u64 round, const struct wait *wait)
{
    return rt_loop_result(rt_await_tracer(wait->hold, wait->start, wait->address, false));
}

static long await_answer(__attribute__((unused)) u64 round, const struct wait *wait)
{
    return rt_loop_result(rt_await_tracer(wait->hold, wait->start, wait->address, true));
}

/* `address` is one that the thread can read. */
u64 rt_hold(u64 hold, u64 address)
{
    if (!is_attended()) {
        RT_READ(targets()->has_skipped) = RT_READ(targets()->tracer_task) != 0;
        return 0;
    }
    struct wait wait = {hold, helper_clock(), address};
    helper_loop(RT_LOOP_LIMIT, await_place, &wait, 0);
    helper_ring_output(rt_calls, &wait.hold, sizeof wait.hold, FORCE_WAKEUP);
    helper_loop(RT_LOOP_LIMIT, await_answer, &wait, 0);
    if (__sync_val_compare_and_swap(place_of(hold), hold, 0) == hold || !is_attended())
        RT_READ(targets()->has_skipped) = true;
    return 0;
}

/* The tracer runs this itself. */
int rt_on_attendance(__attribute__((unused)) const u64 *arguments)
{
    RT_READ(targets()->tracer_task) = helper_task();
    return 0;
}
