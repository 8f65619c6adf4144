#include "output/text/flowindent.h"

#include "base/text.h"

#include <stdlib.h>

enum { THREAD_SETS = 509, THREADS_PER_SET = 8 };

/* Beyond the outermost calls, a thread has room for two batches. When those are full, the older is only counted. */
enum { BATCH = 1024, MOST_CALLS = FLOW_OUTERMOST + 2 * BATCH };

/* A call this far above all open ones is on another stack, such as a signal handler's, and has unwound nothing. */
enum { SAME_STACK_DISTANCE = 64 * 1024 };

struct flow_call {
    uint64_t stack_pointer; /* or 0 */
    const struct probe *probe;
    unsigned depth;
    unsigned forgotten; /* open calls between it and the next that is kept */
    /* A later call lay above it. Either it was jumped out of, or that call is a signal handler whose own stack is
     * within this one. It is kept, so that its return can prove the second. */
    bool is_passed;
};

struct slot {
    pid_t id;
    uint64_t last_use; /* 0 if it is free */
    struct flow_thread thread;
};

struct flow {
    uint64_t uses;
    struct slot slots[THREAD_SETS][THREADS_PER_SET];
};

struct flow *flow_create(void)
{
    return memory_allocate(1, sizeof(struct flow));
}

void flow_thread_free(struct flow_thread *thread)
{
    free(thread->calls);
    *thread = (struct flow_thread){0};
}

void flow_destroy(struct flow *flow)
{
    for (size_t set = 0; flow && set < THREAD_SETS; set++)
        for (size_t slot = 0; slot < THREADS_PER_SET; slot++)
            flow_thread_free(&flow->slots[set][slot].thread);
    free(flow);
}

/* With `adds`, a thread that is new takes the place of the stalest in its set. */
static struct slot *find_slot(struct flow *flow, pid_t id, bool adds)
{
    struct slot *set = flow->slots[(uint32_t)id % THREAD_SETS];
    struct slot *stalest = set;
    for (struct slot *slot = set; slot < set + THREADS_PER_SET; slot++) {
        if (slot->last_use && slot->id == id)
            return slot;
        if (slot->last_use < stalest->last_use)
            stalest = slot;
    }
    if (!adds)
        return NULL;
    flow_thread_free(&stalest->thread);
    stalest->id = id;
    return stalest;
}

/* Of the first `count` calls; or NULL. */
static struct flow_call *newest_open(const struct flow_thread *thread, size_t count)
{
    while (count--)
        if (!thread->calls[count].is_passed)
            return &thread->calls[count];
    return NULL;
}

static unsigned depth_inside(const struct flow_call *call)
{
    return call ? call->depth + call->forgotten + 1 : 0;
}

/* Marks the open calls that a call at `stack_pointer` shows to be over. */
static void pass_calls(struct flow_thread *thread, uint64_t stack_pointer)
{
    const struct flow_call *parent = NULL;
    uint64_t highest = 0;
    for (size_t index = 0; index < thread->count; index++) {
        const struct flow_call *call = &thread->calls[index];
        if (call->is_passed)
            continue;
        highest = larger(highest, call->stack_pointer);
        if (call->stack_pointer > stack_pointer && (!parent || call->stack_pointer < parent->stack_pointer))
            parent = call;
    }
    bool in_kernel = (int64_t)stack_pointer < 0;
    if (!parent && (highest ? stack_pointer - highest > SAME_STACK_DISTANCE : in_kernel))
        return;
    for (size_t index = parent ? parent - thread->calls + 1 : 0; index < thread->count; index++)
        thread->calls[index].is_passed = true;
}

static bool is_system_call(const struct probe *probe)
{
    return probe->flow == PROBE_FLOW_SYSCALL || probe->flow == PROBE_FLOW_SYSRETURN;
}

static bool is_entry(const struct probe *probe)
{
    return probe->flow == PROBE_FLOW_CALL || probe->flow == PROBE_FLOW_SYSCALL;
}

static bool is_of_function(const struct firing *firing, const struct flow_call *call)
{
    return string_equals(firing->probe->name.function, call->probe->name.function);
}

/* Whether the firing shows that the call is over: it is its return, or it begins where the call began. */
static bool ends_call(const struct firing *firing, const struct flow_call *call)
{
    if (firing->stack_pointer || call->stack_pointer)
        return firing->stack_pointer == call->stack_pointer;
    if (is_system_call(firing->probe) || is_system_call(call->probe))
        return is_system_call(firing->probe) && is_system_call(call->probe);
    return !is_entry(firing->probe) && is_of_function(firing, call);
}

/* The dynamic linker's resolver is entered with words on the stack, and takes them off before it leaves. */
static bool returns_above(const struct firing *firing, const struct flow_call *call)
{
    return !is_entry(firing->probe) && call->stack_pointer && firing->stack_pointer > call->stack_pointer &&
           !call->is_passed && is_of_function(firing, call);
}

/* Forgets the newest call that the firing ends, with all inside it. Returns it, good until the next push; or NULL. */
static const struct flow_call *end_call(struct flow_thread *thread, const struct firing *firing)
{
    struct flow_call *ended = NULL;
    for (size_t index = thread->count; !ended && index--;)
        ended = ends_call(firing, &thread->calls[index]) ? &thread->calls[index] : NULL;
    if (thread->count && returns_above(firing, &thread->calls[thread->count - 1]) &&
        !(ended && is_of_function(firing, ended)))
        ended = &thread->calls[thread->count - 1];
    if (ended)
        thread->count = ended - thread->calls;
    return ended;
}

/* A call at `depth` has returned, so those that led to it are still open. */
static void reopen_callers(struct flow_thread *thread, unsigned depth)
{
    for (size_t index = thread->count; index-- && depth;) {
        if (depth_inside(&thread->calls[index]) == depth) {
            thread->calls[index].is_passed = false;
            depth = thread->calls[index].depth;
        }
    }
}

static void forget_batch(struct flow_thread *thread)
{
    struct flow_call *caller = newest_open(thread, FLOW_OUTERMOST);
    struct flow_call *batch = thread->calls + FLOW_OUTERMOST;
    for (size_t index = 0; caller && index < BATCH; index++)
        caller->forgotten += !batch[index].is_passed;
    memcpy(batch, batch + BATCH, BATCH * sizeof *batch);
    thread->count -= BATCH;
}

static void push_call(struct flow_thread *thread, struct flow_call call)
{
    if (thread->count == MOST_CALLS)
        forget_batch(thread);
    if (thread->count == thread->capacity) {
        thread->capacity = smaller(larger(2 * thread->capacity, 16), MOST_CALLS);
        thread->calls = memory_resize(thread->calls, thread->capacity, sizeof call);
    }
    thread->calls[thread->count++] = call;
}

static unsigned follow(struct flow_thread *thread, const struct firing *firing)
{
    const struct flow_call *ended = end_call(thread, firing);
    if (ended && !is_entry(firing->probe)) {
        if (ended->is_passed)
            reopen_callers(thread, ended->depth);
        return ended->depth;
    }
    if (firing->stack_pointer)
        pass_calls(thread, firing->stack_pointer);
    struct flow_call *caller = newest_open(thread, thread->count);
    if (firing->probe->flow == PROBE_FLOW_RETURN && caller && caller->forgotten)
        caller->forgotten--;
    unsigned depth = depth_inside(caller);
    if (is_entry(firing->probe))
        push_call(thread, (struct flow_call){firing->stack_pointer, firing->probe, depth});
    return depth;
}

struct flow_step flow_thread_follow(struct flow_thread *thread, const struct firing *firing)
{
    if (firing->probe->flow == PROBE_FLOW_NONE)
        return (struct flow_step){.depth = depth_inside(newest_open(thread, thread->count)), .is_of_flow = true};

    bool is_repeat = firing->probe == thread->last_probe && firing->timestamp == thread->last_timestamp;
    if (!is_repeat) {
        thread->last_probe = firing->probe;
        thread->last_timestamp = firing->timestamp;
        thread->last_depth = follow(thread, firing);
    }
    return (struct flow_step){.depth = thread->last_depth, .is_repeat = is_repeat, .is_of_flow = true};
}

struct flow_step flow_follow(struct flow *flow, const struct firing *firing)
{
    struct slot *slot = find_slot(flow, firing->thread, firing->probe->flow != PROBE_FLOW_NONE);
    if (!slot)
        return (struct flow_step){0};
    slot->last_use = ++flow->uses;
    return flow_thread_follow(&slot->thread, firing);
}
