#include "consume/calls/call_stacks.h"

#include "base/order.h"

#include <search.h>
#include <stdlib.h>

enum { MOST_LEFT = 8192 };

void call_stacks_start(struct call_stacks *stacks, struct stack_listener listener, size_t most_suspended)
{
    *stacks = (struct call_stacks){listener, .suspended.limit = most_suspended, .left.limit = MOST_LEFT};
    stacks->listener.call_size = larger(listener.call_size, sizeof(struct open_call));
    TAILQ_INIT(&stacks->suspended.stacks);
    TAILQ_INIT(&stacks->left.stacks);
}

static int compare_calls(const void *left, const void *right)
{
    const struct open_call *first = left;
    const struct open_call *second = right;
    return compare_numbers(first->position, second->position) ?: compare_numbers(second->serial, first->serial);
}

/* A search that finds nothing, but passes the first call that is not before `key`. */
struct descent {
    struct open_call key;
    const struct open_call **found;
};

static int descend(const void *context, const void *call)
{
    const struct descent *descent = context;
    if (compare_calls(&descent->key, call) > 0)
        return 1;
    *descent->found = call;
    return -1;
}

static struct open_call *find_from(struct stack_lot *lot, uint64_t position, uint64_t serial)
{
    const struct open_call *found = NULL;
    (void)tfind(&(struct descent){{.position = position, .serial = serial}, &found}, &lot->tree, descend);
    return (struct open_call *)found;
}

struct open_call *stack_lot_first(struct stack_lot *lot, uint64_t position)
{
    return lot->count ? find_from(lot, position, UINT64_MAX) : NULL;
}

struct open_call *stack_lot_next(const struct open_call *call)
{
    return find_from(call->index, call->position, call->serial - 1);
}

static void remove_from_index(struct open_call *call)
{
    if (!call->index)
        return;
    tdelete(call, &call->index->tree, compare_calls);
    call->index->count--;
    call->index = NULL;
}

/* The callers of a call that the lot has are there too, so a switch costs only as much as the stack has changed. */
static void add_to_index(struct call_stacks *stacks, struct stack_lot *lot, struct open_call *top)
{
    for (struct open_call *call = top; call && call->index != lot; call = call->caller) {
        remove_from_index(call);
        call->index = lot;
        call->serial = ++stacks->serials;
        lot->count++;
        if (!tsearch(call, &lot->tree, compare_calls))
            memory_exhausted();
    }
}

struct open_call *call_stacks_push(struct call_stacks *stacks, struct call_stack *stack, const struct probe *probe,
                                   uint64_t position, bool is_foreign)
{
    struct open_call *call = stacks->spare ?: memory_allocate(1, stacks->listener.call_size);
    struct open_call *caller = stack->top;
    stacks->spare = call->caller;
    *call = (struct open_call){caller, stack, probe, position};
    if (caller) {
        call->depth = caller->depth + 1;
        call->is_foreign = is_foreign;
        call->has_foreign = is_foreign || caller->has_foreign;
        if (!is_foreign && probe->flow == PROBE_FLOW_CALL)
            caller->highest_callee = larger(caller->highest_callee, position);
    } else {
        stack->base = position;
    }
    stack->top = call;
    if (stacks->listener.opened)
        stacks->listener.opened(stacks->listener.context, call);
    return call;
}

static void tell_end(const struct call_stacks *stacks, struct open_call *call, enum call_end end, uint64_t time)
{
    if (stacks->listener.ended)
        stacks->listener.ended(stacks->listener.context, call, end, time);
}

static void forget_top(struct call_stacks *stacks, struct call_stack *stack)
{
    struct open_call *call = stack->top;
    remove_from_index(call);
    stack->top = call->caller;
    call->caller = stacks->spare;
    stacks->spare = call;
}

void call_stacks_pop(struct call_stacks *stacks, struct call_stack *stack, enum call_end end)
{
    struct open_call *call = stack->top;
    if (call->caller && !call->is_foreign && end == CALL_RETURNED && call->position <= call->caller->lowest_callee - 1)
        call->caller->lowest_callee = call->position;
    tell_end(stacks, call, end, stacks->now);
    forget_top(stacks, stack);
}

static void unpark(struct call_stack *stack)
{
    if (stack->lot && !stack->owner)
        TAILQ_REMOVE(&stack->lot->stacks, stack, by_age);
    stack->lot = NULL;
}

/* A call that was never resumed ends where it was suspended. */
void call_stacks_discard(struct call_stacks *stacks, struct call_stack *stack, enum call_end end)
{
    for (; stack->top; forget_top(stacks, stack))
        if (stack->lot != &stacks->left)
            tell_end(stacks, stack->top, end, stack->lot && !stack->owner ? stack->parked_at : stacks->now);
    unpark(stack);
    if (!stack->owner)
        free(stack);
}

static void park(struct call_stacks *stacks, struct stack_lot *lot, struct call_stack *stack)
{
    while (lot->count >= lot->limit && !TAILQ_EMPTY(&lot->stacks))
        call_stacks_discard(stacks, TAILQ_FIRST(&lot->stacks), CALL_UNFINISHED);
    add_to_index(stacks, lot, stack->top);
    stack->lot = lot;
    stack->parked_at = stacks->now;
    stack->awaits_return = false;
    if (!stack->owner)
        TAILQ_INSERT_TAIL(&lot->stacks, stack, by_age);
}

static struct call_stack *split(struct open_call *outermost)
{
    struct call_stack *whole = outermost->stack;
    struct call_stack *part = memory_allocate(1, sizeof *part);
    *part = (struct call_stack){whole->top, .thread = whole->thread, .base = outermost->position};
    whole->top = outermost->caller;
    outermost->caller = NULL;
    outermost->is_foreign = false;
    bool has_foreign = false;
    for (struct open_call *call = part->top; call; call = call->caller)
        has_foreign |= call->is_foreign;
    for (struct open_call *call = part->top; call; call = call->caller) {
        call->stack = part;
        call->has_foreign &= has_foreign;
    }
    return part;
}

struct call_stack *call_stacks_suspend(struct call_stacks *stacks, struct open_call *outermost)
{
    struct call_stack *part = split(outermost);
    if (stacks->listener.separated)
        stacks->listener.separated(stacks->listener.context, part, false);
    park(stacks, &stacks->suspended, part);
    return part;
}

void call_stacks_leave(struct call_stacks *stacks, struct open_call *outermost, bool is_certain)
{
    struct call_stack *stack = outermost->stack;
    const struct open_call *stays = outermost->caller;
    if (is_certain) {
        while (stack->top != stays)
            call_stacks_pop(stacks, stack, CALL_LEFT);
        return;
    }
    for (struct open_call *call = stack->top; call != stays; call = call->caller)
        tell_end(stacks, call, CALL_LEFT, stacks->now);
    park(stacks, &stacks->left, split(outermost));
}

static void revive(struct call_stacks *stacks, struct call_stack *stack)
{
    for (struct open_call *call = stack->top; call; call = call->caller)
        remove_from_index(call);
    if (stacks->listener.separated)
        stacks->listener.separated(stacks->listener.context, stack, true);
}

struct call_stack *call_stacks_switch(struct call_stacks *stacks, struct stack_thread *thread, struct call_stack *to)
{
    struct call_stack *from = thread->running;
    thread->running = to ?: memory_allocate(1, sizeof *to);
    thread->running->thread = thread->id;
    if (to && to->lot == &stacks->left)
        revive(stacks, to);
    unpark(thread->running);
    if (from->top) {
        park(stacks, &stacks->suspended, from);
        return from;
    }
    from->awaits_return = false;
    call_stacks_discard(stacks, from, CALL_UNFINISHED);
    return NULL;
}

void call_stacks_add_thread(struct call_stacks *stacks, struct stack_thread *thread)
{
    thread->own.owner = thread;
    thread->own.thread = thread->id;
    thread->running = &thread->own;
    LIST_INSERT_HEAD(&stacks->threads, thread, link);
}

/* With a `thread`, only those that it ran last. */
static void empty_lot(struct call_stacks *stacks, struct stack_lot *lot, const struct stack_thread *thread,
                      enum call_end end)
{
    for (struct call_stack *stack = TAILQ_FIRST(&lot->stacks), *next = NULL; stack; stack = next) {
        next = TAILQ_NEXT(stack, by_age);
        if (!thread || stack->thread == thread->id)
            call_stacks_discard(stacks, stack, end);
    }
}

void call_stacks_end_thread(struct call_stacks *stacks, struct stack_thread *thread, enum call_end end)
{
    if (!thread->running)
        return;
    if (thread->running != &thread->own)
        call_stacks_discard(stacks, thread->running, end);
    call_stacks_discard(stacks, &thread->own, end);
    thread->running = NULL;
    LIST_REMOVE(thread, link);
    if (end == CALL_LOST) {
        empty_lot(stacks, &stacks->suspended, thread, end);
        empty_lot(stacks, &stacks->left, thread, end);
    }
}

void call_stacks_finish(struct call_stacks *stacks)
{
    while (!LIST_EMPTY(&stacks->threads))
        call_stacks_end_thread(stacks, LIST_FIRST(&stacks->threads), CALL_UNFINISHED);
    empty_lot(stacks, &stacks->suspended, NULL, CALL_UNFINISHED);
    empty_lot(stacks, &stacks->left, NULL, CALL_UNFINISHED);
    while (stacks->spare) {
        struct open_call *call = stacks->spare;
        stacks->spare = call->caller;
        free(call);
    }
}
