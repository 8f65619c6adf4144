/* The heaps of a run, one for each program that each process has run. Start from a zeroed `struct heap_owners`. */
#pragma once

#include "tools/leaks/allocator_regions.h"
#include "tools/leaks/heap_snapshot.h"

/* As in leaks-many.d: a key holds a stack's number or a kind of record, then the id of a process, and then how many
 * heaps that id has had before. In a run of one process, the last two are 0. */
enum { HEAP_KEY_SHIFT = 22, HEAP_KEY_MASK = (1 << HEAP_KEY_SHIFT) - 1 };

struct heap_owner {
    uint64_t key;
    struct heap_process process;
    uint64_t start_time; /* as procfs_start_time() gave it when the heap was first seen */
    bool is_replaced;    /* by an exec; for the caller to set */
    struct allocator_regions arenas;
};

struct heap_owners {
    VECTOR_OF(struct heap_owner *);
    struct table by_key;
    struct arena arena;
};

void heap_owners_free(struct heap_owners *owners);

/* Adds it if it is new. */
struct heap_owner *heap_owners_find(struct heap_owners *owners, uint64_t key);
/* The same for the first record of a thread. */
void heap_owners_meet(struct heap_owners *owners, uint64_t key, pid_t thread, const char *thread_name);
/* Finds out which processes have ended, and what the rest are called now. */
void heap_owners_review(struct heap_owners *owners);
