#include "render/flow.h"

#include "base/text.h"

#include <stdlib.h>

enum { THREAD_SETS = 509, THREADS_PER_SET = 8, MOST_CALLS = 4096 };

/* A call this far above all open ones is on another stack, such as a signal handler's, and has unwound nothing. */
enum { SAME_STACK_DISTANCE = 64 * 1024 };

struct call {
    uint64_t stack_pointer; /* or 0 */
    const struct probe *probe;
    unsigned depth;
    /* A later call lay above it. Either it was jumped out of, or that call is a signal handler whose own stack is
     * within this one. It is kept, so that its return can prove the second. */
    bool is_passed;
};

struct thread {
    pid_t id;
    uint64_t last_use; /* 0 if the slot is free */
    struct call *calls;
    size_t count, capacity;

    const struct probe *last_probe;
    uint64_t last_timestamp;
    unsigned last_depth;
};

struct flow {
    uint64_t uses;
    struct thread threads[THREAD_SETS][THREADS_PER_SET];
};

struct flow *flow_create(void)
{
    return memory_allocate(1, sizeof(struct flow));
}

void flow_destroy(struct flow *flow)
{
    for (size_t set = 0; flow && set < THREAD_SETS; set++)
        for (size_t slot = 0; slot < THREADS_PER_SET; slot++)
            free(flow->threads[set][slot].calls);
    free(flow);
}

/* With `adds`, a thread that is new takes the place of the stalest in its set. */
static struct thread *find_thread(struct flow *flow, pid_t id, bool adds)
{
    struct thread *set = flow->threads[(uint32_t)id % THREAD_SETS];
    struct thread *stalest = set;
    for (struct thread *thread = set; thread < set + THREADS_PER_SET; thread++) {
        if (thread->last_use && thread->id == id)
            return thread;
        if (thread->last_use < stalest->last_use)
            stalest = thread;
    }
    if (!adds)
        return NULL;
    free(stalest->calls);
    *stalest = (struct thread){.id = id};
    return stalest;
}

/* Inside the newest call that is still open. */
static unsigned current_depth(const struct thread *thread)
{
    for (size_t index = thread->count; index--;)
        if (!thread->calls[index].is_passed)
            return thread->calls[index].depth + 1;
    return 0;
}

/* The depth of a call at `stack_pointer`. Marks the open calls that it shows to be over. */
static unsigned place_on_stack(struct thread *thread, uint64_t stack_pointer)
{
    const struct call *parent = NULL;
    uint64_t highest = 0;
    for (size_t index = 0; index < thread->count; index++) {
        const struct call *call = &thread->calls[index];
        if (call->is_passed)
            continue;
        highest = larger(highest, call->stack_pointer);
        if (call->stack_pointer > stack_pointer && (!parent || call->stack_pointer < parent->stack_pointer))
            parent = call;
    }
    bool in_kernel = (int64_t)stack_pointer < 0;
    if (!parent && (highest ? stack_pointer - highest > SAME_STACK_DISTANCE : in_kernel))
        return current_depth(thread);
    for (size_t index = parent ? parent - thread->calls + 1 : 0; index < thread->count; index++)
        thread->calls[index].is_passed = true;
    return parent ? parent->depth + 1 : 0;
}

static bool is_system_call(const struct probe *probe)
{
    return probe->flow == PROBE_FLOW_SYSCALL || probe->flow == PROBE_FLOW_SYSRETURN;
}

static bool is_entry(const struct probe *probe)
{
    return probe->flow == PROBE_FLOW_CALL || probe->flow == PROBE_FLOW_SYSCALL;
}

static bool is_of_function(const struct firing *firing, const struct call *call)
{
    return string_equals(firing->probe->name.function, call->probe->name.function);
}

/* Whether the firing shows that the call is over: it is its return, or it begins where the call began. */
static bool ends_call(const struct firing *firing, const struct call *call)
{
    if (firing->stack_pointer || call->stack_pointer)
        return firing->stack_pointer == call->stack_pointer;
    if (is_system_call(firing->probe) || is_system_call(call->probe))
        return is_system_call(firing->probe) && is_system_call(call->probe);
    return !is_entry(firing->probe) && is_of_function(firing, call);
}

/* The dynamic linker's resolver is entered with words on the stack, and takes them off before it leaves. */
static bool returns_above(const struct firing *firing, const struct call *call)
{
    return !is_entry(firing->probe) && call->stack_pointer && firing->stack_pointer > call->stack_pointer &&
           !call->is_passed && is_of_function(firing, call);
}

/* Forgets the newest call that the firing ends, with all inside it. Returns it, good until the next push; or NULL. */
static const struct call *end_call(struct thread *thread, const struct firing *firing)
{
    struct call *ended = NULL;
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
static void reopen_callers(struct thread *thread, unsigned depth)
{
    for (size_t index = thread->count; index-- && depth;) {
        if (thread->calls[index].depth == depth - 1) {
            thread->calls[index].is_passed = false;
            depth--;
        }
    }
}

static void push_call(struct thread *thread, struct call call)
{
    if (thread->count == MOST_CALLS) {
        thread->count /= 2;
        memmove(thread->calls, thread->calls + thread->count, thread->count * sizeof call);
    }
    if (thread->count == thread->capacity) {
        thread->capacity = larger(2 * thread->capacity, 16);
        thread->calls = memory_resize(thread->calls, thread->capacity, sizeof call);
    }
    thread->calls[thread->count++] = call;
}

static unsigned follow(struct thread *thread, const struct firing *firing)
{
    const struct call *ended = end_call(thread, firing);
    if (ended && !is_entry(firing->probe)) {
        if (ended->is_passed)
            reopen_callers(thread, ended->depth);
        return ended->depth;
    }
    unsigned depth = firing->stack_pointer ? place_on_stack(thread, firing->stack_pointer) : current_depth(thread);
    if (is_entry(firing->probe))
        push_call(thread, (struct call){firing->stack_pointer, firing->probe, depth});
    return depth;
}

struct flow_step flow_follow(struct flow *flow, const struct firing *firing)
{
    bool has_flow = firing->probe->flow != PROBE_FLOW_NONE;
    struct thread *thread = find_thread(flow, firing->thread, has_flow);
    if (!thread)
        return (struct flow_step){0};
    thread->last_use = ++flow->uses;
    if (!has_flow)
        return (struct flow_step){.depth = current_depth(thread), .is_of_flow = true};

    bool is_repeat = firing->probe == thread->last_probe && firing->timestamp == thread->last_timestamp;
    if (!is_repeat) {
        thread->last_probe = firing->probe;
        thread->last_timestamp = firing->timestamp;
        thread->last_depth = follow(thread, firing);
    }
    return (struct flow_step){.depth = thread->last_depth, .is_repeat = is_repeat, .is_of_flow = true};
}
