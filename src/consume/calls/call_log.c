#include "consume/calls/call_log.h"

#include <stdlib.h>
#include <string.h>

struct logged_stack *call_log_add_stack(struct call_log *log, pid_t thread, bool is_coroutine)
{
    struct logged_stack *stack = ARENA_NEW(&log->arena, struct logged_stack);
    *stack = (struct logged_stack){thread, is_coroutine};
    VECTOR_PUSH(&log->arena, log, stack);
    return stack;
}

void call_log_append(struct logged_stack *stack, struct logged_call call)
{
    if (stack->count == stack->capacity) {
        stack->capacity = larger(2 * stack->capacity, 4);
        stack->calls = memory_resize(stack->calls, stack->capacity, sizeof call);
    }
    stack->calls[stack->count++] = call;
}

void call_log_move(struct logged_stack *from, size_t position, struct logged_stack *to)
{
    uint16_t depth = from->calls[position].depth;
    const struct logged_call *end = from->calls + from->count;
    for (struct logged_call *call = &from->calls[position]; call < end && (!to->count || call->depth > depth); call++) {
        if (call->has_moved)
            continue;
        call_log_append(to, *call);
        to->calls[to->count - 1].depth -= depth;
        *call =
            (struct logged_call){.duration = to->count - 1, .moved_to = to, .depth = call->depth, .has_moved = true};
    }
}

void call_log_find(struct logged_stack **stack, size_t *position)
{
    for (const struct logged_call *call; (call = &(*stack)->calls[*position])->has_moved;) {
        *stack = call->moved_to;
        *position = call->duration;
    }
}

static void remove_moved_calls(struct logged_stack *stack)
{
    size_t kept = 0;
    for (size_t index = 0; index < stack->count; index++)
        if (!stack->calls[index].has_moved)
            stack->calls[kept++] = stack->calls[index];
    stack->count = kept;
}

/* The processes stay in the order of their first calls. */
static void group_by_process(struct call_log *log)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table by_process = {0};
    struct {
        VECTOR_OF(struct call_log *);
    } groups = {0};
    VECTOR_EACH(stack, log) {
        struct call_log **group =
            (struct call_log **)table_slot(&by_process, &arena, &(*stack)->process, sizeof(void *));
        if (!*group) {
            *group = ARENA_NEW(&arena, struct call_log);
            VECTOR_PUSH(&arena, &groups, *group);
        }
        VECTOR_PUSH(&arena, *group, *stack);
    }
    log->count = 0;
    VECTOR_EACH(group, &groups)
        VECTOR_EACH(stack, *group)
            log->items[log->count++] = *stack;
}

void call_log_finish(struct call_log *log)
{
    size_t kept = 0;
    uint32_t coroutines = 0;
    for (size_t index = 0; index < log->count; index++) {
        struct logged_stack *stack = log->items[index];
        remove_moved_calls(stack);
        if (stack->count) {
            stack->coroutine = stack->coroutine ? ++coroutines : 0;
            log->items[kept++] = stack;
        } else {
            free(stack->calls);
        }
    }
    log->count = kept;
    if (kept && log->items[0]->process)
        group_by_process(log);
}

void call_log_free(struct call_log *log)
{
    VECTOR_EACH(stack, log)
        free((*stack)->calls);
    arena_free(&log->arena);
    *log = (struct call_log){0};
}

const char *logged_call_error(const struct logged_call *call)
{
    /* The kernel's own numbers, above these, ask for the call to be made again after a signal. */
    enum { FIRST_RESTART = 512, LAST_RESTART = 516 };
    if (!call->has_result || call->result >= 0 || call->result < -LAST_RESTART)
        return NULL;
    return call->result <= -FIRST_RESTART ? "ERESTART" : strerrorname_np((int)-call->result);
}

const char *call_end_name(enum call_end end)
{
    static const char *const names[] = {"returned", "left", "unfinished", "lost"};
    return names[end];
}
