/* Waiting for room in a buffer, where the tracer asks for it: see consume/spool.h.
 *
 * The tracer can free nothing beyond a record whose writer was preempted. With more threads than CPUs the others fill
 * the buffer before that one runs again, so they sleep and let it. */
#include "probe/ring.h"
#include "probe/process/process.h"

enum { WAIT = 0, MOST_CONTESTS = 1000 };

#define SHORTEST_NAP (RT_SECOND / 2000)
#define LONGEST_NAP (RT_SECOND / 50)
#define PATIENCE (RT_SECOND / 2)

struct wait {
    struct rt_wait_time time;
    u64 tail, moved_at; /* as it last was, and how long the wait had lasted when that changed */
};

/* One firing that gives up spares the rest their wait, until the tail has moved. */
RT_INLINE bool is_worth_waiting(struct rt_lane *lane, struct wait *wait)
{
    u64 tail = RT_READ(lane->tail);
    if (!RT_READ(lane->may_wait) || RT_READ(lane->given_up_at) == ~tail || !(RT_READ(rt_control()->owner) << 2))
        return false;
    wait->moved_at = tail == wait->tail ? wait->moved_at : wait->time.elapsed;
    wait->tail = tail;
    if (wait->time.elapsed - wait->moved_at < PATIENCE)
        return true;
    RT_READ(lane->given_up_at) = ~tail;
    return false;
}

/* Naps grow, or thousands of threads would keep the tracer from the CPUs. */
RT_INLINE bool nap(struct rt_lane *lane, struct wait *wait)
{
    u64 span[2];
    span[0] = 0;
    span[1] = rt_min(SHORTEST_NAP + wait->time.elapsed / 2, LONGEST_NAP);
    bool may_sleep = SYSCALL(WAIT, (u64)&lane->tail, WAIT, (u32)wait->tail, (u64)span) != RT_FORBIDDEN;
    rt_note_waiting(&wait->time, span[1]);
    return may_sleep;
}

u64 rt_reserve_again(u64 offset, u64 size, u64 room)
{
    struct rt_lane *lane = rt_aligned(offset);
    struct wait wait = {{0, 0}, 0, 0};
    for (unsigned contests = 0; contests < MOST_CONTESTS;) {
        u64 head = RT_READ(lane->head);
        if (!rt_has_room(lane, head, size, room)) {
            if (!is_worth_waiting(lane, &wait) || !nap(lane, &wait))
                break;
        } else if (__sync_val_compare_and_swap(&lane->head, head, head + size) == head) {
            if (wait.time.elapsed)
                __sync_fetch_and_add(&lane->waited, wait.time.elapsed);
            return head;
        } else {
            contests++;
        }
    }
    return -1;
}
