/* The calls that are open, on each of the stacks that threads run on. consume/calls/call_tracker.h decides what a
 * firing does to them.
 *
 * A thread has a stack of its own, and may run on that of a coroutine instead. A stack on which no thread runs is
 * parked, and its calls can be found by their addresses. Calls that seem to have been jumped out of are parked too, in
 * a lot of their own, since a return may yet show that they were a coroutine's. Both lots are bounded, and forget their
 * oldest stacks. */
#pragma once

#include "consume/calls/call_log.h"
#include "providers/probe.h"

#include <sys/queue.h>

struct open_call {
    struct open_call *caller; /* NULL for the outermost of its stack */
    struct call_stack *stack;
    const struct probe *probe;
    uint64_t position;       /* where its return address lies; 0 if that is not known */
    uint64_t highest_callee; /* the position of the highest call that it has made; or 0 */
    uint64_t lowest_callee;  /* that of the lowest that has returned; or 0 */
    unsigned depth;          /* how many calls were open around it when it began */
    bool is_foreign;         /* it lies on another stack than its caller, as a signal handler may */
    bool has_foreign;        /* it or one of its callers does */
    struct stack_lot *index; /* the lot that can find it; or NULL */
    uint64_t serial;         /* orders the calls that a lot has at one position */
};

struct call_stack {
    struct open_call *top;
    struct stack_thread *owner; /* NULL for a coroutine's */
    pid_t thread;               /* the last to run on it */
    uint64_t base;              /* the position of its outermost call, or of the last that was */
    uint64_t goroutine;         /* as rt_goroutine_of() gives it; or 0 */
    void *note;                 /* the listener's */

    /* While it is parked */
    struct stack_lot *lot;
    uint64_t parked_at;
    bool awaits_return; /* its top call switches stacks, so it can go on only with the return of that */
    TAILQ_ENTRY(call_stack) by_age;
};

struct stack_lot {
    void *tree; /* of calls, for tsearch() */
    size_t count, limit;
    TAILQ_HEAD(, call_stack) stacks;
};

/* A zeroed one with an id has no calls. It must not move. */
struct stack_thread {
    pid_t id;
    struct call_stack *running; /* NULL before its first call */
    struct call_stack own;
    LIST_ENTRY(stack_thread) link;
};

/* Any of the functions may be NULL. */
struct stack_listener {
    size_t call_size; /* of a structure that starts with an open_call. The rest is for `opened` to set. */
    void (*opened)(void *context, struct open_call *call);
    /* The innermost first. A call that was left may be revived, and then ends again. */
    void (*ended)(void *context, struct open_call *call, enum call_end end, uint64_t time);
    /* The calls of this new stack were taken for part of another, or with `is_revived` for left. */
    void (*separated)(void *context, struct call_stack *stack, bool is_revived);
    void *context;
};

struct call_stacks {
    struct stack_listener listener;
    uint64_t now; /* the caller's to set */
    struct stack_lot suspended, left;
    LIST_HEAD(, stack_thread) threads;
    struct open_call *spare;
    uint64_t serials;
};

/* `most_suspended` is in calls. The structure must not move. */
void call_stacks_start(struct call_stacks *stacks, struct stack_listener listener, size_t most_suspended);
/* Ends the calls of all threads as unfinished, and frees everything. It may be used again afterwards. */
void call_stacks_finish(struct call_stacks *stacks);

/* Puts a thread that is new on its own stack. */
void call_stacks_add_thread(struct call_stacks *stacks, struct stack_thread *thread);
/* Ends the calls on the stack that it runs on, and on its own. Unless `end` is CALL_LOST, the coroutines that it has
 * suspended stay, since another thread may resume them. It is as new afterwards. */
void call_stacks_end_thread(struct call_stacks *stacks, struct stack_thread *thread, enum call_end end);

struct open_call *call_stacks_push(struct call_stacks *stacks, struct call_stack *stack, const struct probe *probe,
                                   uint64_t position, bool is_foreign);
void call_stacks_pop(struct call_stacks *stacks, struct call_stack *stack, enum call_end end);

/* These two take a call, and all inside it, off a stack that is running. */
struct call_stack *call_stacks_suspend(struct call_stacks *stacks, struct open_call *outermost);
void call_stacks_leave(struct call_stacks *stacks, struct open_call *outermost, bool is_certain);

/* Has the thread go on with a parked stack, or with NULL on a new one. Returns the stack that it was on, unless that
 * was empty. */
struct call_stack *call_stacks_switch(struct call_stacks *stacks, struct stack_thread *thread, struct call_stack *to);
/* Ends the calls of a coroutine's parked stack, and frees it. */
void call_stacks_discard(struct call_stacks *stacks, struct call_stack *stack, enum call_end end);

/* The lowest call at or above a position, the newest first; and the one after a call. Either gives NULL at the end. A
 * call stays in its lot when its stack is resumed, so see `stack->lot`. */
struct open_call *stack_lot_first(struct stack_lot *lot, uint64_t position);
struct open_call *stack_lot_next(const struct open_call *call);
