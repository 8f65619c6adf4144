/* The blocks that are checked. Any thread may call these, and none of them changes errno. */
#pragma once

#include "diagnose/preload/stacks.h"

#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
/* Other models call malloc() on a thread's first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

enum { LEAST_ALIGNMENT = 16 };

extern EXPORTED struct guard_heap fathom_guard_heap;

static inline bool pool_holds(const void *pointer)
{
    return guard_holds(&fathom_guard_heap, (uint64_t)pointer);
}

/* Once, before the rest. It may allocate, but only when the pool is ready for that. */
void pool_start(struct guard_ledger *ledger, bool guards_underruns);

/* Zeroed memory, or NULL. `alignment` is a power of two, and at least LEAST_ALIGNMENT. */
void *pool_allocate(size_t size, size_t alignment, struct caller caller);
/* These stop the program unless `pointer` is a live block of the pool. */
void pool_free(void *pointer, struct caller caller);
size_t pool_size_of(const void *pointer);

/* Stops the program if any block's patterns have changed. */
void pool_check(void);
