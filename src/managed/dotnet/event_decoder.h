/* Makes Fathom's events of those of .NET's runtime, whose payloads its manifest ClrEtwAll.man describes. */
#pragma once

#include "managed/dotnet/nettrace.h"
#include "managed/events.h"

struct jitted_method {
    uint64_t start, size;
    const char *name;
};

/* Set the first four members, and zero the rest. */
struct event_decoder {
    struct event_sink sink;
    unsigned kinds;
    pid_t process;
    bool has_own_ids; /* it is in a PID namespace of its own, so the ids of its threads are not ours */

    struct {
        VECTOR_OF(struct jitted_method);
    } methods;
    size_t sorted_methods;
    struct {
        bool is_under_way, has_sizes;
        uint64_t suspended, generation, thread;
        int64_t freed;
    } pause;
    struct {
        uint64_t count; /* the number of the one that is under way; or 0 */
        int64_t paused;
    } background;
    struct table searches; /* by thread: where its load has looked */
    struct table allocations;
    struct arena arena;
};

/* The keywords of the runtime's provider for those kinds. */
uint64_t event_decoder_keywords(unsigned kinds);
/* As nettrace.take, with the decoder as its context. */
void event_decoder_take(void *context, const struct nettrace_event *event);
/* Gives the allocations, whose stacks can be named only once the rundown has come, and frees the decoder. */
void event_decoder_finish(struct event_decoder *decoder);
