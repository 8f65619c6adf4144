#include "tools/truss/pairing.h"

#include "providers/kernel/syscall_names.h"
#include "tools/truss/call_type.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

enum { BUCKETS = 4096 };

struct thread {
    LIST_ENTRY(thread) link;
    struct call call; /* without a type, if it is in none */
    bool is_shown_waiting;
    struct part parts[MOST_PARTS];
    struct text bytes, exec_path; /* that the parts point into */
};

struct pairing {
    struct truss_log *log;
    bool only_failures;
    pid_t launched;
    uint64_t calls;
    uint64_t lost_until[GAP_THREAD_CLASSES];
    LIST_HEAD(, thread) buckets[BUCKETS];
    struct call_type *types[SYSCALL_NUMBERS];
    struct arena arena;
};

struct pairing *pairing_create(struct truss_log *log, bool only_failures, pid_t launched)
{
    struct pairing *pairing = memory_allocate(1, sizeof *pairing);
    pairing->log = log;
    pairing->only_failures = only_failures;
    pairing->launched = launched;
    return pairing;
}

static void forget(struct thread *thread)
{
    LIST_REMOVE(thread, link);
    text_free(&thread->bytes);
    text_free(&thread->exec_path);
    free(thread);
}

void pairing_destroy(struct pairing *pairing)
{
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (struct thread *thread = LIST_FIRST(&pairing->buckets[bucket]), *next = NULL; thread; thread = next) {
            next = LIST_NEXT(thread, link);
            forget(thread);
        }
    }
    arena_free(&pairing->arena);
    free(pairing);
}

static struct thread *find_thread(const struct pairing *pairing, pid_t id)
{
    struct thread *thread = LIST_FIRST(&pairing->buckets[(uint32_t)id % BUCKETS]);
    while (thread && thread->call.thread != id)
        thread = LIST_NEXT(thread, link);
    return thread;
}

static struct thread *thread_for(struct pairing *pairing, pid_t id)
{
    struct thread *thread = find_thread(pairing, id);
    if (!thread) {
        thread = memory_allocate(1, sizeof *thread);
        thread->call.thread = id;
        LIST_INSERT_HEAD(&pairing->buckets[(uint32_t)id % BUCKETS], thread, link);
    }
    return thread;
}

static const struct call_type *type_of(struct pairing *pairing, unsigned number)
{
    if (!pairing->types[number]) {
        pairing->types[number] = ARENA_NEW(&pairing->arena, struct call_type);
        *pairing->types[number] = call_type_of(syscall_name(number));
    }
    return pairing->types[number];
}

/* Whether some of the thread's records since its call began may be missing. */
static bool is_in_doubt(const struct pairing *pairing, const struct call *call)
{
    return call->start_time <= pairing->lost_until[(uint32_t)call->thread % GAP_THREAD_CLASSES];
}

static void show(struct pairing *pairing, const struct call *call)
{
    pairing->calls += call->end != END_WAITING;
    if (!pairing->only_failures || call_error(call))
        truss_log_add_call(pairing->log, call);
}

/* Ends the thread's call, if it is in one, without a return. */
static void abandon(struct pairing *pairing, struct thread *thread, enum call_outcome end)
{
    thread->call.end = is_in_doubt(pairing, &thread->call) ? END_LOST : end;
    if (thread->call.type)
        show(pairing, &thread->call);
    thread->call.type = NULL;
}

/* The __try_ subroutines put a mark before a string, and a length before other bytes. */
static struct part read_part(const struct value *value)
{
    const char *bytes = (const char *)value->bytes;
    if (value->field->kind == FIELD_STRING) {
        if (value->length && *bytes == '+')
            return (struct part){PART_READ, bytes + 1, value->length - 1};
        return (struct part){value->length ? PART_UNREADABLE : PART_ABSENT, ""};
    }
    uint64_t length = UINT64_MAX;
    if (value->length >= sizeof length)
        memcpy(&length, bytes, sizeof length);
    if (length >= value->length || length + sizeof length > value->length)
        return (struct part){PART_UNREADABLE, ""};
    return (struct part){PART_READ, bytes + sizeof length, length};
}

static size_t read_parts(const struct firing *firing, struct part parts[MOST_PARTS])
{
    size_t count = smaller(firing->action_count - 1, MOST_PARTS);
    for (size_t index = 0; index < count; index++)
        parts[index] = read_part(firing->actions[1 + index].values);
    return count;
}

/* Gives the first `count` of its parts bytes of their own. */
static void keep_parts(struct thread *thread, size_t count)
{
    text_truncate(&thread->bytes, 0);
    for (size_t index = 0; index < count; index++)
        text_append(&thread->bytes, thread->parts[index].bytes, thread->parts[index].length);
    const char *next = text_string(&thread->bytes);
    for (size_t index = 0; index < count; index++) {
        thread->parts[index].bytes = next;
        next += thread->parts[index].length;
    }
}

static void enter(struct pairing *pairing, const struct firing *firing, struct call call)
{
    struct thread *thread = thread_for(pairing, firing->thread);
    if (thread->call.start == START_SEEN || thread->is_shown_waiting)
        abandon(pairing, thread, END_LOST);
    call.has_arguments = true;
    for (size_t index = 0; index < SYSCALL_PARAMETERS; index++)
        call.arguments[index] = firing->actions[0].values[1 + index].integer;
    keep_parts(thread, read_parts(firing, thread->parts));
    call.before = thread->parts;
    thread->call = call;
    thread->is_shown_waiting = false;
    if (call.type->never_returns) {
        thread->call.end = END_NEVER;
        show(pairing, &thread->call);
        thread->call.type = NULL;
    }
}

/* A thread that runs a new program takes the id of its process. */
static struct thread *thread_in_exec(const struct pairing *pairing, pid_t process, pid_t id)
{
    struct thread *thread = find_thread(pairing, id);
    if (thread && thread->call.type && thread->call.type->starts_program)
        return thread;
    for (size_t bucket = 0; id == process && bucket < BUCKETS; bucket++)
        LIST_FOREACH(thread, &pairing->buckets[bucket], link)
    if (thread->call.process == process && thread->call.type && thread->call.type->starts_program)
        return thread;
    return NULL;
}

static void leave(struct pairing *pairing, const struct firing *firing, struct call alone)
{
    int64_t result = (int64_t)firing->actions[0].values[1].integer;
    struct thread *in_exec = alone.type->starts_program ? thread_in_exec(pairing, alone.process, alone.thread) : NULL;
    struct thread *thread = in_exec ?: thread_for(pairing, alone.thread);
    struct call *call = &thread->call;
    if (call->start != START_SEEN && call->start_time > firing->timestamp)
        call->type = NULL; /* it was found in a later call */
    if (call->type && ((call->type != alone.type && !in_exec) || is_in_doubt(pairing, call)))
        abandon(pairing, thread, END_LOST);
    bool is_launch = alone.type->starts_program && alone.process == pairing->launched;
    pairing->launched = is_launch ? 0 : pairing->launched;
    if (!call->type) {
        if (is_launch || (alone.type->starts_thread && result == 0))
            return;
        alone.start =
            pairing->lost_until[(uint32_t)alone.thread % GAP_THREAD_CLASSES] ? START_LOST : START_BEFORE_TRACING;
        call = &alone;
    }
    struct part parts[MOST_PARTS];
    read_parts(firing, parts);
    call->after = parts;
    call->result = result;
    call->end = END_RETURNED;
    call->end_time = firing->timestamp;
    show(pairing, call);
    call->after = NULL;
    call->type = NULL;
    if (thread->call.thread != firing->thread)
        forget(thread);
}

/* The kernel's own copy, for a path that was on a page that a probe could not read. It is gone by the return. */
static void take_exec_path(struct pairing *pairing, struct moment moment, const struct value *path)
{
    struct thread *thread = thread_in_exec(pairing, moment.process, moment.thread);
    if (!thread || thread->call.start != START_SEEN || thread->parts[0].state != PART_UNREADABLE || !path->length)
        return;
    text_truncate(&thread->exec_path, 0);
    text_append(&thread->exec_path, path->bytes, path->length);
    thread->parts[0] = (struct part){PART_READ, thread->exec_path.bytes, path->length};
}

static void take_event(struct pairing *pairing, const char *name, struct moment moment, const struct value *value)
{
    struct thread *thread = find_thread(pairing, moment.thread);
    if (string_equals(name, "signal-handle")) {
        truss_log_add_signal(pairing->log, moment, (int)value->integer);
    } else if (string_equals(name, "exit")) {
        truss_log_add_exit(pairing->log, (struct moment){moment.process, moment.process, moment.time},
                           (int)value->integer);
    } else if (string_equals(name, "sched_process_exec")) {
        take_exec_path(pairing, moment, value);
    } else if (thread && string_equals(name, "lwp-exit")) {
        abandon(pairing, thread, END_KILLED);
        forget(thread);
    }
}

void pairing_take(struct pairing *pairing, const struct firing *firing)
{
    const struct probe *probe = firing->probe;
    const struct value *values = firing->actions[0].values;
    const struct moment moment = {(pid_t)values[0].integer, firing->thread, firing->timestamp};
    if (probe->flow == PROBE_FLOW_NONE) {
        take_event(pairing, probe->name.name, moment, &values[1]);
        return;
    }
    const struct call call = {type_of(pairing, probe->sites.items->syscall_number), moment.process, moment.thread,
                              .start_time = moment.time};
    if (probe->flow == PROBE_FLOW_SYSCALL)
        enter(pairing, firing, call);
    else
        leave(pairing, firing, call);
}

void pairing_take_gap(struct pairing *pairing, const struct record_gap *gap)
{
    for (pid_t kind = 0; kind < GAP_THREAD_CLASSES; kind++)
        if (gap_may_affect(gap, kind))
            pairing->lost_until[kind] = larger(pairing->lost_until[kind], gap->last);
    truss_log_add_gap(pairing->log, gap->first, gap->last);
}

/* The read is short where the memory ends. */
static struct part read_string(int memory, uint64_t address, struct arena *arena)
{
    char *bytes = arena_allocate(arena, LONGEST_PATH, 1);
    ssize_t size = address ? pread(memory, bytes, LONGEST_PATH, (off_t)address) : 0;
    size_t length = strnlen(bytes, LONGEST_PATH);
    bool is_whole = size == LONGEST_PATH || (ssize_t)length < size;
    return is_whole ? (struct part){PART_READ, bytes, length} : (struct part){PART_UNREADABLE, ""};
}

void pairing_take_sleeper(struct pairing *pairing, struct moment moment, unsigned number, const uint64_t *arguments,
                          int memory)
{
    if (find_thread(pairing, moment.thread))
        return;
    struct thread *thread = thread_for(pairing, moment.thread);
    struct call *call = &thread->call;
    *call = (struct call){type_of(pairing, number), moment.process,        moment.thread,
                          START_BEFORE_TRACING,     .has_arguments = true, .start_time = moment.time};
    memcpy(call->arguments, arguments, sizeof call->arguments);
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t index = 0; index < call->type->count; index++) {
        const struct parameter *parameter = &call->type->parameters[index];
        if (parameter->decoder && parameter->decoder->shape == SHAPE_STRING && parameter->decoder->direction == INPUT)
            thread->parts[parameter->first_before] = read_string(memory, arguments[index], &arena);
    }
    keep_parts(thread, MOST_PARTS);
    call->before = thread->parts;
}

void pairing_sweep(struct pairing *pairing, uint64_t time,
                   bool (*has_left)(const void *context, const struct call *call), const void *context)
{
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (struct thread *thread = LIST_FIRST(&pairing->buckets[bucket]), *next = NULL; thread; thread = next) {
            next = LIST_NEXT(thread, link);
            bool is_suspect = thread->call.type &&
                              (!thread->is_shown_waiting || thread->call.type->starts_program || time == UINT64_MAX);
            if (is_suspect && thread->call.start_time < time && has_left(context, &thread->call))
                abandon(pairing, thread, END_LEFT);
            if (!thread->call.type)
                forget(thread);
        }
    }
}

void pairing_show_waiting(struct pairing *pairing, uint64_t time)
{
    struct thread *thread = NULL;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        LIST_FOREACH(thread, &pairing->buckets[bucket], link)
        {
            struct call *call = &thread->call;
            if (!call->type || thread->is_shown_waiting || call->start_time >= time || is_in_doubt(pairing, call))
                continue;
            thread->is_shown_waiting = true;
            call->end = END_WAITING;
            show(pairing, call);
        }
    }
}

void pairing_finish(struct pairing *pairing)
{
    struct thread *thread = NULL;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        LIST_FOREACH(thread, &pairing->buckets[bucket], link)
    abandon(pairing, thread, END_UNFINISHED);
}

uint64_t pairing_count_calls(const struct pairing *pairing)
{
    return pairing->calls;
}
