/* What happens in a runtime, in terms that suit every runtime. Most tell of it through the probes of managed/sites.h
 * and the D programs of lib/scripts/events. One that has a channel of its own has a stream. */
#pragma once

#include "managed/process.h"

#include <string.h>

struct managed_sites;
struct process;

enum event_kind {
    EVENT_COLLECTION,
    EVENT_FINALIZERS,
    EVENT_EXCEPTION,
    EVENT_FAILED_LOAD,
    EVENT_ALLOCATION,
    EVENT_LOAD, /* has succeeded, so a failure just before it was only a step on the way */
    EVENT_KINDS,
};

#define EVENT_UNKNOWN INT64_MIN

struct managed_event {
    enum event_kind kind;
    const char *language; /* NULL for the C library's loader */
    uint64_t time;
    pid_t process, thread; /* the thread is 0 if it is not known */

    const char *generation;
    int64_t pause, freed_bytes, freed_objects; /* each may be EVENT_UNKNOWN */
    int64_t waiting;                           /* of finalizers: the least that their queue can have */
    int64_t queued, finalized;                 /* how many more objects */
    int64_t bytes;                             /* that an allocation stands for */

    const char *type, *message; /* either may be NULL */
    const char *name;           /* of what failed to load; an exception that has one is a failed load too */
    const char *asker;          /* if the runtime says who asked for it; or NULL */
    struct strings sought;
    struct managed_frames stack;
};

static inline struct managed_event managed_event_of(enum event_kind kind, const char *language, uint64_t time)
{
    return (struct managed_event){kind,
                                  language,
                                  time,
                                  .pause = EVENT_UNKNOWN,
                                  .freed_bytes = EVENT_UNKNOWN,
                                  .freed_objects = EVENT_UNKNOWN,
                                  .waiting = EVENT_UNKNOWN};
}

struct event_sink {
    void (*take)(void *context, const struct managed_event *event); /* which lasts for the call */
    void (*lose)(void *context, pid_t process, uint64_t count);     /* 0: an unknown number, at the start */
    void *context;
};

/* A further bit among the kinds: the runtime has yet to run any of the program. */
enum { STREAM_IS_STARTING = 1 << EVENT_KINDS };

struct managed_stream {
    /* `kinds` has a bit for each that is wanted. Nothing that this starts in the process outlasts a descriptor. */
    struct error *(*open)(struct process *process, unsigned kinds, const struct event_sink *sink, void **out);
    /* Never waits. Sets `*is_over` at the stream's end. */
    struct error *(*poll)(void *state, bool *is_over);
    /* Asks for what is left, after which the stream ends. */
    void (*stop)(void *state);
    void (*close)(void *state);
};

enum event_fact {
    FACT_COLLECTIONS,
    FACT_FREED_BYTES,
    FACT_FINALIZERS,
    FACT_FINALIZER_QUEUE,
    FACT_EXCEPTIONS,
    FACT_FAILED_LOADS,
    FACT_ALLOCATIONS,
    FACT_SMALL_ALLOCATIONS,
    FACT_ALLOCATED_TYPES,
    EVENT_FACTS,
};

struct managed_events {
    const char *presence; /* the probe that each file of this runtime has */
    /* The probes of which one must exist for the fact to be told, with spaces between; NULL if it never is. */
    const char *probes[EVENT_FACTS];
    /* Optional. Puts what a D program has recorded into the language's words. `looked` has the files that the thread
     * has looked for of late, in order. */
    void (*complete)(struct managed_event *event, const struct strings *looked, struct arena *arena);
    /* Optional. Whether the frame only passes on a request for a load. */
    bool (*is_machinery)(const struct managed_frame *frame);
    const struct managed_stream *stream;
    /* Optional. Adds the sites in its allocator, which are slow to find and so are sought only by name. */
    void (*find_block_sites)(struct managed_sites *sites);
};
