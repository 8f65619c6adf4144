#include "output/text/flowindent.h"

#include "consume/calls/call_tracker.h"

#include <stdlib.h>

enum { THREAD_SETS = 509, THREADS_PER_SET = 8, MOST_SUSPENDED = 1 << 17 };

struct slot {
    uint64_t last_use; /* 0 if it is free */
    struct tracked_thread thread;
};

struct flow {
    struct call_tracker tracker;
    uint64_t uses;
    uint64_t lost_until[GAP_THREAD_CLASSES];
    struct slot slots[THREAD_SETS][THREADS_PER_SET];
};

struct flow *flow_create(void)
{
    struct flow *flow = memory_allocate(1, sizeof *flow);
    call_stacks_start(&flow->tracker.stacks, (struct stack_listener){0}, MOST_SUSPENDED);
    return flow;
}

void flow_destroy(struct flow *flow)
{
    if (flow)
        call_stacks_finish(&flow->tracker.stacks);
    free(flow);
}

/* With `adds`, a thread that is new takes the place of the stalest in its set. */
static struct slot *find_slot(struct flow *flow, pid_t id, bool adds)
{
    struct slot *set = flow->slots[(uint32_t)id % THREAD_SETS];
    struct slot *stalest = set;
    for (struct slot *slot = set; slot < set + THREADS_PER_SET; slot++) {
        if (slot->last_use && slot->thread.stacks.id == id)
            return slot;
        if (slot->last_use < stalest->last_use)
            stalest = slot;
    }
    if (!adds)
        return NULL;
    call_stacks_end_thread(&flow->tracker.stacks, &stalest->thread.stacks, CALL_UNFINISHED);
    *stalest = (struct slot){.thread.stacks.id = id};
    return stalest;
}

struct flow_step flow_follow(struct flow *flow, const struct firing *firing)
{
    struct slot *slot = find_slot(flow, firing->thread, firing->probe->flow != PROBE_FLOW_NONE);
    if (!slot)
        return (struct flow_step){0};
    slot->last_use = ++flow->uses;
    struct tracked_step step = call_tracker_follow(&flow->tracker, &slot->thread, firing);
    if (firing->timestamp < flow->lost_until[(uint32_t)firing->thread % GAP_THREAD_CLASSES])
        call_stacks_end_thread(&flow->tracker.stacks, &slot->thread.stacks, CALL_LOST);
    return (struct flow_step){step.depth, step.is_repeat, .is_of_flow = true};
}

void flow_lose(struct flow *flow, const struct record_gap *gap)
{
    for (pid_t id = 0; id < GAP_THREAD_CLASSES; id++)
        flow->lost_until[id] = larger(flow->lost_until[id], gap_may_affect(gap, id) ? gap->last + 1 : 0);
    for (struct stack_thread *thread = LIST_FIRST(&flow->tracker.stacks.threads), *next = NULL; thread; thread = next) {
        next = LIST_NEXT(thread, link);
        if (gap_may_affect(gap, thread->id))
            call_stacks_end_thread(&flow->tracker.stacks, thread, CALL_LOST);
    }
}
