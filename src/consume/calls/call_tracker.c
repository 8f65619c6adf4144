#include "consume/calls/call_tracker.h"

#include "base/text.h"
#include "consume/calls/goroutines.h"
#include "probe/goroutine.h"

#include <string.h>

/* Where no probe shows a switch, distances decide. No stack is smaller than the first, few frames are larger than the
 * second, and hardly any is larger than the third. */
enum { SMALLEST_STACK = 2 << 10, LARGE_FRAME = 12 << 10, LARGEST_FRAME = 1 << 20 };

enum {
    WORD = sizeof(uint64_t),
    MOST_AT_ONE_POSITION = 16, /* how many parked calls a return is compared with */
    DEEPEST_UNPLACED = 4096,   /* nothing else bounds the calls that have no stack pointer */
};

/* One firing of one thread. */
struct move {
    struct call_tracker *tracker;
    struct call_stacks *stacks;
    struct stack_thread *thread;
    const struct probe *probe;
    uint64_t position;
    bool is_jump; /* known to be the landing of a longjmp() or an exception */
};

static struct open_call *top_of(const struct move *move)
{
    return move->thread->running->top;
}

static unsigned depth_inside(const struct open_call *call)
{
    return call ? call->depth + 1 : 0;
}

static uint64_t distance(uint64_t first, uint64_t second)
{
    return first > second ? first - second : second - first;
}

static bool is_of_function(const struct open_call *call, const struct probe *probe)
{
    if (!call || call->probe->flow != PROBE_FLOW_CALL)
        return false;
    if (probe->module && probe->module == call->probe->module)
        return probe->function_address == call->probe->function_address && probe->copy == call->probe->copy;
    return string_equals(probe->name.function, call->probe->name.function);
}

static bool is_jumper(const struct probe *probe)
{
    return strstr(probe->name.function, "longjmp") || string_starts_with(probe->name.function, "_Unwind_");
}

/* Takes off the calls inside `stays`. Those that lie on another stack are suspended, and the rest were left, as
 * `overwritten` was for sure. */
static void cut(const struct move *move, const struct open_call *stays, const struct open_call *overwritten)
{
    bool may_go_on = move->tracker->sees_returns;
    struct open_call *outermost = NULL;
    for (struct open_call *call = top_of(move), *caller = NULL; call != stays; call = caller) {
        caller = call->caller;
        bool is_apart =
            call->is_foreign || (stays && caller == stays && stays->position - call->position >= LARGE_FRAME);
        outermost = call;
        if (may_go_on && is_apart && !move->is_jump && call != overwritten && call->probe->flow == PROBE_FLOW_CALL) {
            call_stacks_suspend(move->stacks, call);
            outermost = NULL;
        }
    }
    if (outermost)
        call_stacks_leave(move->stacks, outermost,
                          !may_go_on || !outermost->position ||
                              (move->is_jump && overwritten && !top_of(move)->has_foreign));
}

/* Of the calls on the running stack. */
struct neighbours {
    struct open_call *above, *below; /* the nearest to the position; one that is at it counts as below */
    struct open_call *inside_above;  /* the open call that `above` has made */
};

static struct neighbours find_neighbours(const struct move *move)
{
    struct neighbours near = {0};
    for (struct open_call *call = top_of(move), *inner = NULL; call; inner = call, call = call->caller) {
        if (call->position <= move->position) {
            near.below = near.below && near.below->position >= call->position ? near.below : call;
            continue;
        }
        if (!near.above || call->position < near.above->position) {
            near.above = call;
            near.inside_above = inner;
        }
        if (!call->has_foreign)
            break;
    }
    return near;
}

/* The position lies between a call and the one that it has made, or that one is on another stack. Either the thread is
 * back in the caller, or it is on a stack that is an array of the caller's. */
static bool is_back_in_caller(const struct move *move, const struct neighbours *near)
{
    if (move->is_jump || !move->tracker->sees_returns)
        return true;
    if (move->thread->running->owner &&
        distance(near->inside_above->position, near->above->lowest_callee) < SMALLEST_STACK)
        return false;
    if (distance(move->position, near->above->highest_callee) < SMALLEST_STACK)
        return true;
    if (near->inside_above->is_foreign)
        return near->above->position - move->position < LARGE_FRAME;
    return !move->thread->running->owner;
}

/* Ends the calls of the running stack that the position shows to be over. Returns whether it is foreign to the rest. */
static bool arrive_on_stack(const struct move *move, const struct neighbours *near)
{
    uint64_t reach = move->is_jump || !move->tracker->sees_returns ? LARGE_FRAME : SMALLEST_STACK;
    if (near->below && move->position - near->below->position < reach) {
        bool was_foreign = near->below->is_foreign;
        cut(move, near->below->caller, near->below);
        return was_foreign;
    }
    if (!near->above || near->above->position - move->position > LARGEST_FRAME)
        return true;
    if (near->inside_above && !is_back_in_caller(move, near))
        return true;
    cut(move, near->above, NULL);
    return false;
}

static bool may_resume(const struct move *move, const struct call_stack *stack)
{
    return stack->lot && (!stack->owner || stack->owner == move->thread);
}

/* Whether the position is on the stack of the nearest parked call above it, and not at the top of the next stack. */
static bool continues(const struct move *move, const struct open_call *call)
{
    uint64_t below = call->position - move->position;
    if (move->is_jump)
        return below < LARGE_FRAME;
    if (call->stack->awaits_return)
        return false;
    if (call != call->stack->top)
        return move->position == call->highest_callee;
    bool may_be_deep = call->stack->owner || move->probe->flow != PROBE_FLOW_CALL;
    return below < (may_be_deep ? LARGE_FRAME : SMALLEST_STACK) || move->position == call->highest_callee;
}

/* The parked stack in the lot that the position lies on, or NULL. */
static struct call_stack *find_parked(const struct move *move, struct stack_lot *lot, const struct neighbours *near)
{
    const struct open_call *call = stack_lot_first(lot, move->position);
    if (!call || !may_resume(move, call->stack) || (near->above && near->above->position < call->position))
        return NULL;
    if (call->position == move->position && !call->caller && !call->stack->owner && !move->is_jump) {
        call_stacks_discard(move->stacks, call->stack, CALL_UNFINISHED); /* its memory has been used again */
        return NULL;
    }
    return continues(move, call) ? call->stack : NULL;
}

/* The parked stack that the position lies on, or NULL. */
static struct call_stack *find_other_stack(const struct move *move, const struct neighbours *near)
{
    struct stack_thread *thread = move->thread;
    if (near->below && move->position - near->below->position < SMALLEST_STACK)
        return NULL;
    struct call_stack *found = find_parked(move, &move->stacks->suspended, near);
    if (!found && move->is_jump && (!near->above || near->above->position - move->position >= LARGE_FRAME))
        found = find_parked(move, &move->stacks->left, near);
    bool has_finished = !thread->running->top && distance(move->position, thread->running->base) >= LARGE_FRAME;
    if (!found && has_finished && !thread->running->owner && !thread->own.awaits_return)
        found = &thread->own;
    return found;
}

/* Has the thread run on the stack that the position lies on, with no call open below it. Returns whether the position
 * is foreign to the calls that remain. */
static bool arrive(const struct move *move)
{
    while (top_of(move) && !top_of(move)->position)
        call_stacks_pop(move->stacks, move->thread->running, CALL_LEFT);
    struct neighbours near = find_neighbours(move);
    struct call_stack *other = find_other_stack(move, &near);
    if (other) {
        call_stacks_switch(move->stacks, move->thread, other);
        near = find_neighbours(move);
    }
    return arrive_on_stack(move, &near) && top_of(move);
}

/* The thread is on a stack that has no calls. */
static struct call_stack *switch_to_empty(const struct move *move)
{
    struct stack_thread *thread = move->thread;
    bool is_own = !thread->own.top && distance(move->position, thread->own.base) < LARGE_FRAME;
    struct call_stack *from = call_stacks_switch(move->stacks, thread, is_own ? &thread->own : NULL);
    thread->running->base = move->position;
    return from;
}

static void land(const struct move *move)
{
    if (arrive(move))
        switch_to_empty(move);
}

/* A function may take its return address off the stack and jump to it. The dynamic linker's resolver takes off two
 * words. */
static bool is_return_of(const struct move *move, const struct open_call *call, unsigned most_words)
{
    return call && move->position - call->position <= most_words * WORD && is_of_function(call, move->probe);
}

static struct open_call *find_running_call(const struct move *move)
{
    for (struct open_call *call = top_of(move); call; call = call->caller) {
        if (is_return_of(move, call, 1))
            return call;
        if (call->position > move->position && !call->has_foreign)
            break;
    }
    return is_return_of(move, top_of(move), 2) ? top_of(move) : NULL;
}

/* One function may also resume the stack that another has suspended, as setcontext() does for swapcontext(). */
static struct open_call *find_parked_call(const struct move *move, struct stack_lot *lot)
{
    struct open_call *switcher = NULL;
    struct open_call *call = stack_lot_first(lot, move->position - WORD);
    for (unsigned count = 0; call && call->position <= move->position && count < MOST_AT_ONE_POSITION; count++) {
        if (may_resume(move, call->stack) && is_of_function(call, move->probe))
            return call;
        if (!switcher && may_resume(move, call->stack) && call->stack->awaits_return && call == call->stack->top)
            switcher = call;
        call = stack_lot_next(call);
    }
    return switcher;
}

/* A coroutine can go on in another thread before the one that suspended it has fired again. Returns its top call. */
static struct open_call *take_from_other_thread(const struct move *move)
{
    struct stack_thread *other = NULL;
    if (top_of(move) && top_of(move)->position - move->position < LARGE_FRAME)
        return NULL;
    LIST_FOREACH(other, &move->stacks->threads, link)
    {
        struct open_call *call = other->running->top;
        if (other == move->thread || !call || (other->running->owner && !call->has_foreign))
            continue;
        if (move->probe->flow == PROBE_FLOW_RETURN ? !is_return_of(move, call, 1)
                                                   : move->position != call->highest_callee)
            continue;
        while (call->caller && !call->is_foreign)
            call = call->caller;
        return call_stacks_suspend(move->stacks, call)->top;
    }
    return NULL;
}

/* With NULL, to a stack that has no calls. */
static void switch_by_return(const struct move *move, struct call_stack *to)
{
    bool is_switcher = is_of_function(top_of(move), move->probe);
    if (is_switcher && string_equals(move->probe->name.function, "setcontext")) { /* it keeps no way back */
        call_stacks_pop(move->stacks, move->thread->running, CALL_RETURNED);
        is_switcher = false;
    }
    struct call_stack *from = to ? call_stacks_switch(move->stacks, move->thread, to) : switch_to_empty(move);
    if (from)
        from->awaits_return = is_switcher;
}

static unsigned end_call(const struct move *move, struct open_call *call)
{
    unsigned depth = call->depth;
    if (call->stack != move->thread->running)
        switch_by_return(move, call->stack);
    cut(move, call, NULL);
    call_stacks_pop(move->stacks, call->stack, CALL_RETURNED);
    return depth;
}

/* The return of a call whose entry was not seen, or of a function that has moved the stack pointer. */
static unsigned follow_stray_return(struct move *move)
{
    const struct neighbours near = find_neighbours(move);
    bool has_moved =
        is_of_function(top_of(move), move->probe) && top_of(move)->position - move->position >= SMALLEST_STACK;
    bool is_at_call = near.below && move->position - near.below->position <= WORD;
    move->is_jump = has_moved && (is_at_call || is_jumper(move->probe));
    if (has_moved && !move->is_jump) {
        switch_by_return(move, NULL);
    } else if (!has_moved && near.below && near.below->position == move->position) {
        return end_call(move, near.below); /* its function has run on into another */
    } else {
        move->position -= has_moved ? WORD : 0;
        land(move);
    }
    return depth_inside(top_of(move));
}

static unsigned follow_return(struct move *move)
{
    struct open_call *call = top_of(move);
    move->tracker->sees_returns = true;
    if (rt_goroutine_of(move->position))
        return goroutines_return(move->stacks, move->thread, move->probe, move->position);
    /* Go's assembly may have put the goroutine's register to another use. */
    if (call &&
        (call->position == move->position || (rt_goroutine_of(call->position) && is_of_function(call, move->probe)))) {
        unsigned depth = call->depth;
        call_stacks_pop(move->stacks, call->stack, CALL_RETURNED);
        return depth;
    }
    call = find_running_call(move) ?: find_parked_call(move, &move->stacks->suspended);
    if (!call)
        call = find_parked_call(move, &move->stacks->left) ?: take_from_other_thread(move);
    return call ? end_call(move, call) : follow_stray_return(move);
}

static unsigned follow_entry(const struct move *move)
{
    if (rt_goroutine_of(move->position))
        return goroutines_enter(move->stacks, move->thread, move->probe, move->position);
    /* musl's sigsetjmp() takes its return address off the stack, so setjmp() takes its place as in a tail call. */
    if (top_of(move) && top_of(move)->position == move->position &&
        strstr(top_of(move)->probe->name.function, "setjmp"))
        call_stacks_pop(move->stacks, move->thread->running, CALL_RETURNED);
    if (!top_of(move) && !move->thread->running->owner && move->probe->flow == PROBE_FLOW_CALL)
        take_from_other_thread(move); /* for arrive() to find */
    const struct open_call *top = top_of(move);
    bool is_next = top && top->position > move->position && top->position - move->position < SMALLEST_STACK;
    bool is_foreign = !is_next && arrive(move);
    return call_stacks_push(move->stacks, move->thread->running, move->probe, move->position, is_foreign)->depth;
}

/* Such a call is in the kernel, where a thread makes one system call at a time. */
static struct open_call *find_kernel_call(const struct move *move, bool is_system_call)
{
    for (struct open_call *call = top_of(move); call; call = call->caller) {
        if (call->probe->flow == PROBE_FLOW_SYSCALL)
            return is_system_call ? call : NULL;
        if (call->position)
            break;
        if (!is_system_call && is_of_function(call, move->probe))
            return call;
    }
    return NULL;
}

static unsigned follow_kernel_return(const struct move *move)
{
    struct open_call *call = find_kernel_call(move, move->probe->flow == PROBE_FLOW_SYSRETURN);
    if (!call)
        return depth_inside(top_of(move));
    while (top_of(move) != call)
        call_stacks_pop(move->stacks, call->stack, CALL_LEFT);
    return end_call(move, call);
}

static unsigned follow_kernel_entry(const struct move *move)
{
    if (top_of(move) && !top_of(move)->position && top_of(move)->depth >= DEEPEST_UNPLACED)
        call_stacks_pop(move->stacks, move->thread->running, CALL_LEFT);
    return call_stacks_push(move->stacks, move->thread->running, move->probe, 0, false)->depth;
}

/* A handler returns to a few instructions that make this call, which goes back to what the signal interrupted. */
static void return_from_signal(const struct move *move, uint64_t stack_pointer)
{
    struct call_stack *stack = move->thread->running;
    call_stacks_pop(move->stacks, stack, CALL_RETURNED);
    if (stack_pointer && stack->top && stack->top->position == stack_pointer)
        call_stacks_pop(move->stacks, stack, CALL_RETURNED);
}

/* A system call is placed below its function, even if that has taken its return address off the stack, as vfork()
 * does. */
static unsigned follow_system_call(struct move *move)
{
    uint64_t stack_pointer = move->position;
    struct open_call *earlier = find_kernel_call(move, true);
    if (earlier)
        call_stacks_leave(move->stacks, earlier, true);
    move->position -= stack_pointer ? 2 * WORD : 0;
    unsigned depth = stack_pointer ? follow_entry(move) : follow_kernel_entry(move);
    if (string_equals(move->probe->name.function, "rt_sigreturn"))
        return_from_signal(move, stack_pointer);
    return depth;
}

static unsigned follow(struct move *move)
{
    switch (move->probe->flow) {
    case PROBE_FLOW_CALL:
        return move->position ? follow_entry(move) : follow_kernel_entry(move);
    case PROBE_FLOW_RETURN:
        return move->position ? follow_return(move) : follow_kernel_return(move);
    case PROBE_FLOW_SYSCALL:
        return follow_system_call(move);
    default:
        return follow_kernel_return(move);
    }
}

static struct move begin_move(struct call_tracker *tracker, struct tracked_thread *thread, uint64_t time)
{
    tracker->stacks.now = time;
    if (!thread->stacks.running)
        call_stacks_add_thread(&tracker->stacks, &thread->stacks);
    return (struct move){tracker, &tracker->stacks, &thread->stacks};
}

/* Two names of one function are two probes, which fire together. */
static bool is_repeat(const struct tracked_thread *thread, const struct firing *firing)
{
    const struct probe *last = thread->last_probe;
    const struct probe *probe = firing->probe;
    if (firing->timestamp != thread->last_timestamp || !last)
        return false;
    return probe == last || (probe->module && probe->module == last->module && probe->flow == last->flow &&
                             probe->function_address == last->function_address && probe->copy == last->copy);
}

struct tracked_step call_tracker_follow(struct call_tracker *tracker, struct tracked_thread *thread,
                                        const struct firing *firing)
{
    if (firing->probe->flow == PROBE_FLOW_NONE)
        return (struct tracked_step){depth_inside(tracked_thread_call(thread))};
    if (is_repeat(thread, firing))
        return (struct tracked_step){thread->last_depth, .is_repeat = true};
    struct move move = begin_move(tracker, thread, firing->timestamp);
    move.probe = firing->probe;
    move.position = firing->stack_pointer;
    thread->last_probe = firing->probe;
    thread->last_timestamp = firing->timestamp;
    thread->last_depth = follow(&move);
    return (struct tracked_step){thread->last_depth};
}

void call_tracker_jump(struct call_tracker *tracker, struct tracked_thread *thread, uint64_t position, uint64_t time)
{
    struct move move = begin_move(tracker, thread, time);
    move.position = position;
    move.is_jump = true;
    land(&move);
}
