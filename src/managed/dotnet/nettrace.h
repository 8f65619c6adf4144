/* The stream that .NET's EventPipe sends: the format nettrace, version 4. It is not trusted. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/table.h"
#include "base/text.h"

struct nettrace_event {
    bool is_rundown; /* of the provider that lists what was there before; otherwise of the runtime's own */
    uint32_t id;
    uint64_t time;   /* in nanoseconds, by the process's own monotonic clock */
    uint64_t thread; /* as the process knows it */
    struct cursor payload, stack;
};

/* Set the first two members, and zero the rest. */
struct nettrace {
    void (*take)(void *context, const struct nettrace_event *event); /* in the order of time; it lasts for the call */
    void *context;
    uint64_t lost; /* events that the runtime had no room for; the caller may clear it */
    bool is_over;

    struct text unread;
    uint64_t position, frequency;
    struct table types, sequences, stacks;
    struct held_event **held; /* each thread's events come in a run of their own, so they wait to be sorted */
    size_t held_count, held_room, held_bytes;
    uint64_t order;
    struct arena arena, stack_arena;
};

/* Takes the next bytes, of any length. After a failure, nothing more can be read. */
MUST_CHECK struct error *nettrace_feed(struct nettrace *trace, const void *bytes, size_t length);
/* Gives the events that are held back. For when the stream has been quiet for a while, and at its end. */
void nettrace_flush(struct nettrace *trace);
void nettrace_free(struct nettrace *trace);

/* Steps over UTF-16 and its NUL, and gives UTF-8. */
const char *nettrace_string(struct cursor *cursor, struct arena *arena);
