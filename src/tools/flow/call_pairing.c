/* output/text/flowindent.h says how deep each firing is, from its stack pointer. So a call ends with the first firing
 * that is no deeper than it: its own return, or else a sign that it was jumped out of. */
#include "tools/flow/call_pairing.h"

#include <stdlib.h>

struct open_call {
    unsigned level; /* as output/text/flowindent.h counts, with the calls that are left out */
    bool is_kept;
    struct path *path; /* its own, or if it is left out, its caller's */
    uint64_t start;
    uint64_t inner_time; /* of the kept calls that it made */
    size_t position;     /* in the log */
};

struct followed_thread {
    VECTOR_OF(struct open_call);
    struct flow_thread flow;
    struct logged_thread *logged;
    bool is_in_span;
};

struct call_pairing {
    struct call_pairing_setup setup;
    struct table threads;
    uint64_t origin; /* 0 until the first call */
    uint64_t calls, too_deep;
    struct arena arena;
};

struct call_pairing *call_pairing_create(const struct call_pairing_setup *setup)
{
    struct call_pairing *pairing = memory_allocate(1, sizeof *pairing);
    *pairing = (struct call_pairing){.setup = *setup};
    return pairing;
}

void call_pairing_destroy(struct call_pairing *pairing)
{
    if (!pairing)
        return;
    void *thread = NULL;
    for (size_t position = 0; table_next(&pairing->threads, &position, &thread);)
        flow_thread_free(&((struct followed_thread *)thread)->flow);
    arena_free(&pairing->arena);
    free(pairing);
}

static struct followed_thread *find_thread(struct call_pairing *pairing, pid_t id)
{
    void **slot = table_slot(&pairing->threads, &pairing->arena, &id, sizeof id);
    if (!*slot)
        *slot = ARENA_NEW(&pairing->arena, struct followed_thread);
    return *slot;
}

static void close_call(struct call_pairing *pairing, struct followed_thread *thread, uint64_t timestamp,
                       enum call_end end, int64_t result)
{
    const struct open_call *call = &thread->items[--thread->count];
    uint64_t duration = larger(timestamp, call->start + call->inner_time) - call->start;
    bool stays = call->is_kept && duration >= pairing->setup.shortest;
    if (thread->count)
        thread->items[thread->count - 1].inner_time += stays ? duration : call->inner_time;
    if (stays) {
        call->path->calls++;
        call->path->self += duration - call->inner_time;
    }
    pairing->calls -= call->is_kept && !stays;
    if (!call->is_kept || !thread->logged)
        return;

    struct logged_call *logged = &thread->logged->calls[call->position];
    logged->duration = duration;
    logged->size = thread->logged->count - call->position;
    logged->end = end;
    logged->result = result;
    if (!stays)
        thread->logged->count = call->position;
}

static void open_call(struct call_pairing *pairing, struct followed_thread *thread, const struct firing *firing,
                      const struct routine *routine, unsigned level)
{
    const struct call_pairing_setup *setup = &pairing->setup;
    struct path *caller = thread->count ? thread->items[thread->count - 1].path : &setup->profile->root;
    struct open_call call = {level, routine && caller->depth < setup->depth, caller, firing->timestamp};
    pairing->too_deep += routine && !call.is_kept;
    if (call.is_kept) {
        pairing->calls++;
        pairing->origin = pairing->origin ?: call.start;
        call.path = profile_step(setup->profile, caller, routine);
    }
    if (call.is_kept && setup->log) {
        thread->logged = thread->logged ?: call_log_add_thread(setup->log, firing->thread);
        call.position = thread->logged->count;
        uint64_t start = larger(call.start, pairing->origin) - pairing->origin;
        call_log_append(thread->logged, (struct logged_call){routine, start, .depth = caller->depth});
    }
    VECTOR_PUSH(&pairing->arena, thread, call);
}

static void close_all(struct call_pairing *pairing, struct followed_thread *thread, uint64_t timestamp)
{
    while (thread->count)
        close_call(pairing, thread, timestamp, CALL_UNFINISHED, 0);
    flow_thread_free(&thread->flow);
}

/* Ends the calls that lie deeper than the firing. Returns its thread, or NULL if the firing is of no interest. */
static struct followed_thread *arrive(struct call_pairing *pairing, const struct firing *firing, unsigned *level)
{
    struct followed_thread *thread = find_thread(pairing, firing->thread);
    if (pairing->setup.has_spans && !thread->is_in_span)
        return NULL;
    struct flow_step step = flow_thread_follow(&thread->flow, firing);
    if (step.is_repeat)
        return NULL;
    *level = step.depth;
    while (thread->count && thread->items[thread->count - 1].level > step.depth)
        close_call(pairing, thread, firing->timestamp, CALL_LEFT, 0);
    return thread;
}

static bool is_open_at(const struct followed_thread *thread, unsigned level)
{
    return thread && thread->count && thread->items[thread->count - 1].level == level;
}

void call_pairing_enter(struct call_pairing *pairing, const struct firing *firing, const struct routine *routine)
{
    unsigned level = 0;
    struct followed_thread *thread = arrive(pairing, firing, &level);
    if (is_open_at(thread, level))
        close_call(pairing, thread, firing->timestamp, CALL_LEFT, 0);
    if (thread)
        open_call(pairing, thread, firing, routine, level);
}

void call_pairing_leave(struct call_pairing *pairing, const struct firing *firing, int64_t result)
{
    unsigned level = 0;
    struct followed_thread *thread = arrive(pairing, firing, &level);
    if (is_open_at(thread, level))
        close_call(pairing, thread, firing->timestamp, CALL_RETURNED, result);
}

void call_pairing_begin(struct call_pairing *pairing, pid_t thread)
{
    find_thread(pairing, thread)->is_in_span = true;
}

void call_pairing_end(struct call_pairing *pairing, pid_t thread, uint64_t timestamp)
{
    struct followed_thread *followed = find_thread(pairing, thread);
    close_all(pairing, followed, timestamp);
    followed->is_in_span = false;
}

void call_pairing_finish(struct call_pairing *pairing, uint64_t timestamp)
{
    void *thread = NULL;
    for (size_t position = 0; table_next(&pairing->threads, &position, &thread);)
        close_all(pairing, thread, timestamp);
}

uint64_t call_pairing_calls(const struct call_pairing *pairing)
{
    return pairing->calls;
}

uint64_t call_pairing_too_deep(const struct call_pairing *pairing)
{
    return pairing->too_deep;
}
