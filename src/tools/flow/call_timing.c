#include "tools/flow/call_timing.h"

static struct timed_call *caller_of(const struct timed_call *call)
{
    return (struct timed_call *)call->open.caller;
}

static struct path *path_around(struct call_timing *accounts, const struct timed_call *call)
{
    return caller_of(call) ? caller_of(call)->path : accounts->root;
}

static unsigned depth_of(const struct call_timing *accounts, const struct path *path)
{
    return path->depth - accounts->root->depth;
}

static struct logged_stack *log_of(struct call_timing *accounts, struct call_stack *stack)
{
    if (!stack->note) {
        struct logged_stack *logged = stack->note = call_log_add_stack(accounts->log, stack->thread, !stack->owner);
        logged->process = accounts->root->routine;
    }
    return stack->note;
}

static uint64_t since_origin(struct call_timing *accounts, uint64_t time)
{
    accounts->origin = accounts->origin ?: time;
    return larger(time, accounts->origin) - accounts->origin;
}

static void add_to_log(struct call_timing *accounts, struct timed_call *call)
{
    call->logged = log_of(accounts, call->open.stack);
    call->position = call->logged->count;
    call_log_append(call->logged,
                    (struct logged_call){since_origin(accounts, call->start), .routine = call->routine->index,
                                         .depth = depth_of(accounts, call->path) - 1});
}

static void on_opened(void *context, struct open_call *open)
{
    struct call_timing *accounts = context;
    struct timed_call *call = (struct timed_call *)open;
    call->path = path_around(accounts, call);
    call->routine = depth_of(accounts, call->path) < accounts->filter.depth ? accounts->routine : NULL;
    call->start = accounts->now;
    call->self = call->running = call->passed = 0;
    call->logged = NULL;
    call->is_counted = false;
    accounts->too_deep += accounts->routine && !call->routine;
    if (!call->routine)
        return;
    accounts->calls++;
    call->path = profile_step(accounts->profile, call->path, call->routine);
    if (accounts->log)
        add_to_log(accounts, call);
}

static void end_in_log(const struct call_timing *accounts, const struct timed_call *call, enum call_end end,
                       uint64_t duration)
{
    struct logged_call *logged = &call->logged->calls[call->position];
    logged->duration = duration;
    logged->end = end;
    logged->has_result = end == CALL_RETURNED && accounts->result && call->open.probe->flow == PROBE_FLOW_SYSCALL;
    if (logged->has_result)
        logged->result = *accounts->result;
    else
        logged->suspended = duration - call->running;
}

static void on_ended(void *context, struct open_call *open, enum call_end end, uint64_t time)
{
    struct call_timing *accounts = context;
    struct timed_call *call = (struct timed_call *)open;
    uint64_t duration = larger(time, call->start + call->running) - call->start;
    bool stays = call->routine && duration >= accounts->filter.shortest;
    if (caller_of(call)) {
        caller_of(call)->running += call->running - call->passed;
        caller_of(call)->self += stays ? 0 : call->self;
    }
    if (stays) {
        call->path->calls += !call->is_counted;
        call->path->self += call->self;
        call->is_counted = true;
    }
    call->passed = call->running;
    call->self = 0;
    accounts->calls -= call->routine && !stays;
    if (call->logged && stays) {
        end_in_log(accounts, call, end, duration);
    } else if (call->logged) {
        call->logged->count = smaller(call->logged->count, call->position);
        call->logged = NULL;
    }
}

/* What the outermost call has led to so far goes with it, unless its path holds other calls too. */
static void move_outermost(struct call_timing *accounts, struct timed_call *call)
{
    if (call->path->calls == call->is_counted)
        profile_move(accounts->profile, call->path, accounts->root);
    if (!call->logged)
        return;
    call_log_find(&call->logged, &call->position);
    call_log_move(call->logged, call->position, log_of(accounts, call->open.stack));
}

static void on_separated(void *context, struct call_stack *stack, bool is_revived)
{
    struct call_timing *accounts = context;
    size_t count = 0;
    for (const struct open_call *call = stack->top; call; call = call->caller)
        count++;
    SCOPED(memory_release) struct timed_call **calls = memory_allocate(count, sizeof(void *));
    size_t index = count;
    for (struct open_call *call = stack->top; call; call = call->caller)
        calls[--index] = (struct timed_call *)call;

    for (; index < count; index++) {
        struct timed_call *call = calls[index];
        struct path *around = path_around(accounts, call);
        if (call->routine && around == accounts->root)
            move_outermost(accounts, call);
        accounts->calls += is_revived && call->routine && !call->is_counted;
        call->path = call->routine ? profile_step(accounts->profile, around, call->routine) : around;
        if (call->logged)
            call_log_find(&call->logged, &call->position);
        else if (call->routine && accounts->log)
            add_to_log(accounts, call);
    }
}

struct stack_listener call_timing_listener(struct call_timing *accounts)
{
    return (struct stack_listener){sizeof(struct timed_call), on_opened, on_ended, on_separated, accounts};
}

void call_timing_add_gap(struct call_timing *accounts, struct call_stack *stack, uint64_t start, uint64_t end)
{
    struct path *mark = profile_lost_records(accounts->profile, accounts->root);
    uint64_t duration = larger(end, start + 1) - start;
    mark->self += duration;
    if (accounts->log)
        call_log_append(log_of(accounts, stack),
                        (struct logged_call){since_origin(accounts, start), duration, .routine = mark->routine->index});
}
