#include "consume/calls/goroutines.h"

#include "base/text.h"
#include "probe/goroutine.h"

#include <string.h>

static bool is_named(const struct open_call *call, const char *name)
{
    return call && string_equals(call->probe->name.function, name);
}

/* The runtime's assembly has a suffix since Go 1.17. */
bool goroutines_yield_at(const struct probe *probe)
{
    return string_equals(probe->name.function, "runtime.mcall") ||
           string_equals(probe->name.function, "runtime.morestack");
}

/* A thread may still be on it, if no probe has shown that thread's scheduler. */
static struct call_stack *find_stack(struct call_stacks *stacks, uint64_t goroutine)
{
    struct stack_thread *other = NULL;
    LIST_FOREACH(other, &stacks->threads, link)
    {
        if (other->running->goroutine == goroutine)
            return call_stacks_switch(stacks, other, &other->own);
    }
    const struct open_call *call = stack_lot_first(&stacks->suspended, goroutine);
    return call && call->stack->goroutine == goroutine ? call->stack : NULL;
}

static struct call_stack *resume(struct call_stacks *stacks, struct stack_thread *thread, uint64_t position)
{
    uint64_t goroutine = rt_goroutine_of(position);
    if (thread->running->goroutine != goroutine) {
        call_stacks_switch(stacks, thread, find_stack(stacks, goroutine));
        thread->running->goroutine = goroutine;
        thread->own.awaits_return = true;
    }
    return thread->running;
}

/* Ends the goroutine's calls below the position, with all inside them. */
static void end_below(struct call_stacks *stacks, struct call_stack *stack, uint64_t position)
{
    const struct open_call *stays = stack->top;
    for (const struct open_call *call = stack->top; call && call->position < position; call = call->caller)
        stays = rt_goroutine_of(call->position) ? call->caller : stays;
    while (stack->top != stays)
        call_stacks_pop(stacks, stack, goroutines_yield_at(stack->top->probe) ? CALL_RETURNED : CALL_LEFT);
}

unsigned goroutines_enter(struct call_stacks *stacks, struct stack_thread *thread, const struct probe *probe,
                          uint64_t position)
{
    struct call_stack *stack = resume(stacks, thread, position);
    end_below(stacks, stack, position + 1);
    const struct open_call *call = call_stacks_push(stacks, stack, probe, position, false);
    unsigned depth = call->depth;
    if (goroutines_yield_at(probe)) {
        call_stacks_switch(stacks, thread, &thread->own);
        if (is_named(call->caller, "runtime.goexit1"))
            call_stacks_discard(stacks, stack, CALL_LEFT);
    }
    return depth;
}

/* The scheduler's calls never return: it starts afresh each time. A call from C into Go does. */
static bool is_of_scheduler(const struct open_call *call)
{
    const char *name = call && !rt_goroutine_of(call->position) ? call->probe->name.function : "";
    return string_starts_with(name, "runtime.") && !strstr(name, "cgocallback");
}

static unsigned end_top(struct call_stacks *stacks, struct call_stack *stack)
{
    unsigned depth = stack->top->depth;
    call_stacks_pop(stacks, stack, CALL_RETURNED);
    return depth;
}

/* gogo() leaves the scheduler, with the stack pointer at which the goroutine goes on. Other assembly can be entered
 * without the goroutine in its register, and return with it. */
unsigned goroutines_return(struct call_stacks *stacks, struct stack_thread *thread, const struct probe *probe,
                           uint64_t position)
{
    struct call_stack *stack = thread->running;
    if (stack->top && !rt_goroutine_of(stack->top->position) && is_named(stack->top, probe->name.function)) {
        bool is_switch = is_named(stack->top, "gogo");
        unsigned depth = end_top(stacks, stack);
        while (is_switch && is_of_scheduler(stack->top))
            call_stacks_pop(stacks, stack, CALL_LEFT);
        if (is_switch)
            end_below(stacks, resume(stacks, thread, position), position);
        return depth;
    }
    stack = resume(stacks, thread, position);
    end_below(stacks, stack, position);
    const struct open_call *call = stack->top;
    while (call && call->position < position)
        call = call->caller;
    if (!call || call->position != position)
        return stack->top ? stack->top->depth + 1 : 0;
    while (stack->top != call)
        call_stacks_pop(stacks, stack, CALL_LEFT);
    return end_top(stacks, stack);
}
