#include "managed/dotnet/nettrace.h"

#include "base/clock.h"
#include "base/utf8.h"

#include <stdlib.h>

enum { TAG_NULL = 1, TAG_BEGIN = 5, TAG_END = 6, TRACE_VERSION = 4, TRACE_SIZE = 48, GUID_SIZE = 16 };
enum { LONGEST_NAME = 32, LARGEST_BLOCK = 16 << 20, MOST_HELD = 64 << 20, MOST_ENTRIES = 1 << 16 };
/* What follows in a compressed header. The rest is as in the one before. */
enum {
    HAS_TYPE = 1,
    HAS_SEQUENCE = 2,
    HAS_THREAD = 4,
    HAS_STACK = 8,
    HAS_ACTIVITY = 16,
    HAS_RELATED_ACTIVITY = 32,
    IS_SORTED = 64, /* no later event in the stream is older */
    HAS_SIZE = 128,
};

static const char magic[] = "Nettrace\x14\0\0\0!FastSerialization.1";

struct event_type {
    bool is_known, is_rundown;
    uint32_t id;
};

struct held_event {
    struct nettrace_event event;
    uint64_t order;
    uint8_t bytes[];
};

struct header {
    uint64_t flags, type, writer, thread, stack, time, size;
    uint32_t sequence;
};

const char *nettrace_string(struct cursor *cursor, struct arena *arena)
{
    SCOPED(text_free) struct text text = {0};
    struct cursor start = *cursor;
    size_t length = 0;
    while (cursor_integer(cursor, 2))
        length += 2;
    utf8_from_units(&text, start.next, cursor->failed ? 0 : length, 2);
    return arena_string(arena, text_string(&text));
}

static int compare_held(const void *first, const void *second)
{
    const struct held_event *mine = *(struct held_event *const *)first;
    const struct held_event *theirs = *(struct held_event *const *)second;
    if (mine->event.time != theirs->event.time)
        return mine->event.time < theirs->event.time ? -1 : 1;
    return mine->order < theirs->order ? -1 : 1;
}

static void release_until(struct nettrace *trace, uint64_t time)
{
    if (!trace->held_count)
        return;
    qsort((void *)trace->held, trace->held_count, sizeof(void *), compare_held);
    size_t count = 0;
    for (; count < trace->held_count && trace->held[count]->event.time <= time; count++) {
        const struct nettrace_event *event = &trace->held[count]->event;
        trace->held_bytes -= sizeof(struct held_event) + event->payload.left + event->stack.left;
        trace->take(trace->context, event);
        free(trace->held[count]);
    }
    trace->held_count -= count;
    memmove((void *)trace->held, (void *)(trace->held + count), trace->held_count * sizeof(void *));
}

void nettrace_flush(struct nettrace *trace)
{
    release_until(trace, UINT64_MAX);
}

static void hold(struct nettrace *trace, struct nettrace_event event)
{
    size_t size = sizeof(struct held_event) + event.payload.left + event.stack.left;
    struct held_event *held = memory_allocate(1, size);
    *held = (struct held_event){event, trace->order++};
    held->event.payload.next = memcpy(held->bytes, event.payload.next, event.payload.left);
    if (event.stack.left)
        held->event.stack.next = memcpy(held->bytes + event.payload.left, event.stack.next, event.stack.left);
    trace->held = (struct held_event **)arena_grow(&trace->arena, (void *)trace->held, trace->held_count,
                                                   &trace->held_room, sizeof(void *));
    trace->held[trace->held_count++] = held;
    trace->held_bytes += size;
    if (trace->held_bytes > MOST_HELD)
        nettrace_flush(trace);
}

/* Each thread numbers its events. The numbers start again when a thread's id is used again. */
static void note_sequence(struct nettrace *trace, uint64_t thread, uint32_t sequence, bool is_event)
{
    uint32_t *last = table_find(&trace->sequences, &thread, sizeof thread);
    if (!last && trace->sequences.count < MOST_ENTRIES)
        last = *table_slot(&trace->sequences, &trace->arena, &thread, sizeof thread) =
            ARENA_NEW(&trace->arena, uint32_t);
    if (last && sequence > *last)
        trace->lost += sequence - *last - is_event;
    if (last)
        *last = sequence;
}

static void read_header(struct cursor *block, struct header *header)
{
    uint64_t flags = header->flags = cursor_integer(block, 1);
    if (flags & HAS_TYPE)
        header->type = cursor_leb128(block);
    if (flags & HAS_SEQUENCE) {
        header->sequence += cursor_leb128(block);
        header->writer = cursor_leb128(block);
        cursor_leb128(block); /* the processor */
    }
    header->sequence += header->type != 0;
    if (flags & HAS_THREAD)
        header->thread = cursor_leb128(block);
    if (flags & HAS_STACK)
        header->stack = cursor_leb128(block);
    header->time += cursor_leb128(block);
    cursor_take(block, (flags & HAS_ACTIVITY ? GUID_SIZE : 0) + (flags & HAS_RELATED_ACTIVITY ? GUID_SIZE : 0));
    if (flags & HAS_SIZE)
        header->size = cursor_leb128(block);
}

static void define_type(struct nettrace *trace, struct cursor payload)
{
    SCOPED(arena_free) struct arena arena = {0};
    uint64_t number = cursor_integer(&payload, 4);
    const char *provider = nettrace_string(&payload, &arena);
    bool is_rundown = string_equals(provider, "Microsoft-Windows-DotNETRuntimeRundown");
    struct event_type type = {is_rundown || string_equals(provider, "Microsoft-Windows-DotNETRuntime"), is_rundown,
                              cursor_integer(&payload, 4)};
    if (trace->types.count < MOST_ENTRIES && !table_find(&trace->types, &number, sizeof number))
        *table_slot(&trace->types, &trace->arena, &number, sizeof number) =
            arena_copy(&trace->arena, &type, sizeof type);
}

static bool read_events(struct nettrace *trace, struct cursor block)
{
    uint64_t header_size = cursor_integer(&block, 2);
    bool is_compressed = cursor_integer(&block, 2) & 1;
    cursor_take(&block, header_size - 4);
    for (struct header header = {0}; is_compressed && block.left;) {
        read_header(&block, &header);
        struct cursor payload = cursor_over(cursor_take(&block, header.size), header.size);
        if (block.failed)
            break;
        if (!header.type) {
            define_type(trace, payload);
            continue;
        }
        note_sequence(trace, header.writer, header.sequence, true);
        uint64_t time = (uint64_t)((unsigned __int128)header.time * SECOND / trace->frequency);
        const struct event_type *type = table_find(&trace->types, &header.type, sizeof header.type);
        const struct cursor *stack = table_find(&trace->stacks, &header.stack, sizeof header.stack);
        if (header.flags & IS_SORTED && trace->held_count && trace->held[0]->event.time <= time)
            release_until(trace, time);
        if (type && type->is_known)
            hold(trace, (struct nettrace_event){type->is_rundown, type->id, time, header.thread, payload,
                                                stack ? *stack : (struct cursor){0}});
    }
    return is_compressed && !block.failed;
}

static bool read_stacks(struct nettrace *trace, struct cursor block)
{
    uint64_t id = cursor_integer(&block, 4);
    for (uint64_t count = cursor_integer(&block, 4); count && !block.failed; count--, id++) {
        size_t size = cursor_integer(&block, 4);
        const void *bytes = cursor_take(&block, size);
        if (!bytes || trace->stacks.count >= MOST_ENTRIES)
            continue;
        struct cursor stack = cursor_over(arena_copy(&trace->stack_arena, bytes, size), size);
        *table_slot(&trace->stacks, &trace->stack_arena, &id, sizeof id) =
            arena_copy(&trace->stack_arena, &stack, sizeof stack);
    }
    return !block.failed;
}

/* No event after it is older, or uses a stack from before it. */
static bool read_sequence_point(struct nettrace *trace, struct cursor block)
{
    cursor_integer(&block, 8);
    for (uint64_t count = cursor_integer(&block, 4); count && !block.failed; count--) {
        uint64_t thread = cursor_integer(&block, 8);
        note_sequence(trace, thread, cursor_integer(&block, 4), false);
    }
    nettrace_flush(trace);
    trace->stacks = (struct table){0};
    arena_free(&trace->stack_arena);
    return !block.failed;
}

static bool read_contents(struct nettrace *trace, const char *name, uint64_t version, struct cursor block)
{
    if (string_equals(name, "Trace")) {
        cursor_take(&block, 24); /* when it began, by two clocks */
        trace->frequency = cursor_integer(&block, 8);
        return version == TRACE_VERSION && trace->frequency && cursor_integer(&block, 4) == sizeof(uint64_t);
    }
    if (!trace->frequency)
        return false;
    if (string_equals(name, "StackBlock"))
        return read_stacks(trace, block);
    return string_equals(name, "SPBlock") ? read_sequence_point(trace, block) : read_events(trace, block);
}

/* An object is its type, which is an object too, and its contents. `rest` fails if it has not all come yet. */
static bool read_object(struct nettrace *trace, struct cursor *rest)
{
    size_t before = rest->left;
    if (!trace->position) {
        const void *start = cursor_take(rest, sizeof magic - 1);
        return !start || !memcmp(start, magic, sizeof magic - 1);
    }
    uint64_t tag = cursor_integer(rest, 1);
    trace->is_over = tag == TAG_NULL;
    if (trace->is_over)
        return true;
    cursor_take(rest, 2);
    uint64_t version = cursor_integer(rest, 4);
    cursor_integer(rest, 4);
    char name[LONGEST_NAME + 1] = "";
    size_t length = cursor_integer(rest, 4);
    if (tag != TAG_BEGIN || length > LONGEST_NAME)
        return false;
    const void *letters = cursor_take(rest, length + 1);
    if (letters)
        memcpy(name, letters, length);
    size_t size = TRACE_SIZE;
    if (!string_equals(name, "Trace")) {
        size = cursor_integer(rest, 4);
        cursor_take(rest, -(trace->position + before - rest->left) % 4);
    }
    struct cursor block = cursor_over(cursor_take(rest, size), size);
    tag = cursor_integer(rest, 1);
    return size <= LARGEST_BLOCK && (rest->failed || (tag == TAG_END && read_contents(trace, name, version, block)));
}

struct error *nettrace_feed(struct nettrace *trace, const void *bytes, size_t length)
{
    text_append(&trace->unread, bytes, length);
    struct cursor whole = cursor_over(trace->unread.bytes, trace->unread.length);
    while (whole.left && !trace->is_over) {
        struct cursor rest = whole;
        if (!read_object(trace, &rest))
            return error_new("its stream of events is damaged, or of a version that is not known");
        if (rest.failed)
            break;
        trace->position += whole.left - rest.left;
        whole = rest;
    }
    if (whole.left && !trace->is_over)
        memmove(trace->unread.bytes, whole.next, whole.left);
    text_truncate(&trace->unread, trace->is_over ? 0 : whole.left);
    return NULL;
}

void nettrace_free(struct nettrace *trace)
{
    for (size_t index = 0; index < trace->held_count; index++)
        free(trace->held[index]);
    text_free(&trace->unread);
    arena_free(&trace->arena);
    arena_free(&trace->stack_arena);
}
