/* The threads that the runtime knows. */
#pragma once

#include "managed/dotnet/reader.h"
#include "managed/process.h"

/* No build's record of a thread is larger. Its layout drifts, so what the DAC does not tell is known by its shape. */
enum { THREAD_RECORD_BYTES = 4096 };

struct dotnet_thread {
    uint64_t address;
    struct dac_thread data;
    uint64_t object; /* its System.Threading.Thread, or 0; set by thread_describe(), as are the next */
    const struct stack *stack;
    struct managed_thread managed;
};

struct dotnet_threads {
    VECTOR_OF(struct dotnet_thread *);
    struct table by_id, frames_by_site;
    uint64_t collecting;  /* the one that has stopped the others, or 0 */
    size_t object_offset; /* of the handle of `object` in a record, once that has been found */
};

struct stack_references {
    VECTOR_OF(struct dac_stack_reference);
};

/* False if the list cannot be read to its end. */
bool threads_read(struct dotnet *dotnet, struct dotnet_threads *out);
/* By its inner id; or NULL. */
struct dotnet_thread *threads_find(const struct dotnet_threads *threads, pid_t id);
/* Gives it its name and its frames. False if a frame cannot be named. */
bool thread_describe(struct dotnet *dotnet, struct dotnet_threads *threads, struct dotnet_thread *thread,
                     const struct stack *stack);
/* What the collector would find in its frames, the innermost first. False if that cannot be told. */
bool thread_references(struct dotnet *dotnet, const struct dotnet_thread *thread, struct stack_references *out);
/* The innermost object of a class that its frames refer to, of those whose stack pointers are up to `limit`; or 0. */
uint64_t thread_find_object(struct dotnet *dotnet, const struct dotnet_thread *thread, uint64_t limit,
                            const char *class);
/* The native method that its innermost managed frame has called, if the runtime has recorded that; or "". */
const char *thread_transition(struct dotnet *dotnet, const struct dotnet_thread *thread);
