/* Follows entries and returns: which call each is inside, on which stack, and which calls it shows to be over.
 *
 * Counting goes wrong at the first longjmp(), exception or coroutine, so each open call is kept with its stack pointer.
 *
 * - A return belongs to the open call of that function at that address, whichever stack and thread it is on.
 * - A function that is entered at one address and returns at another has switched stacks, or jumped.
 * - An entry goes under the nearest open call above it.
 * - One that is on no known stack goes under the newest call, as a signal handler should. If the thread comes back
 *   while it is still open, it was a coroutine, and gets a stack of its own. */
#pragma once

#include "consume/calls/call_stacks.h"
#include "consume/event.h"

struct call_tracker {
    struct call_stacks stacks;
    bool sees_returns; /* otherwise only the next entry shows that a call is over. The first return sets it. */
};

/* A zeroed one with an id is new. It must not move. */
struct tracked_thread {
    struct stack_thread stacks;
    const struct probe *last_probe;
    uint64_t last_timestamp;
    unsigned last_depth;
};

struct tracked_step {
    unsigned depth; /* how many calls are open around it; a call and its return have the same */
    bool is_repeat; /* another clause of the firing that this thread had last */
};

struct tracked_step call_tracker_follow(struct call_tracker *tracker, struct tracked_thread *thread,
                                        const struct firing *firing);
/* The thread has jumped into the frame that made a call at `position`. */
void call_tracker_jump(struct call_tracker *tracker, struct tracked_thread *thread, uint64_t position, uint64_t time);

/* The innermost call that the thread is running, or NULL. */
static inline struct open_call *tracked_thread_call(const struct tracked_thread *thread)
{
    return thread->stacks.running ? thread->stacks.running->top : NULL;
}
