/* What the guard library keeps in a program, and `fathom guard` reads from outside.
 *
 * The pool is one range of addresses, cut into a region for each class, of which only the start is mapped. A class's
 * slots are all one power of two in size, so an address gives its slot, and the slot its record, by arithmetic. Records
 * lie apart, out of an overrun's reach.
 *
 *     a guarded slot    | no access ... | pattern  BLOCK  slack | no access |
 *     with --underrun   | no access | BLOCK  slack | no access ...          |
 *     a packed slot     | pattern  BLOCK  slack |         for when no more blocks can be guarded */
#pragma once

#include "machine/page.h"

#include <stdbool.h>
#include <stdint.h>

#define GUARD_LIBRARY_NAME "libfathom-guard.so"
#define GUARD_HEAP_SYMBOL "fathom_guard_heap"
#define GUARD_SETTINGS_VARIABLE                                                                                        \
    "FATHOM_GUARD" /* these numbers and the path of the file of counters, with commas between */

enum guard_setting {
    GUARD_SAMPLE,
    GUARD_UNDERRUN,
    GUARD_SEED,
    GUARD_MEMORY,     /* of the machine, or of the cgroup if that is less */
    GUARD_COMMITMENT, /* what the kernel will still commit, if it is strict about that */
    GUARD_MAPPINGS,   /* vm.max_map_count */
    GUARD_SETTINGS,
};

enum {
    GUARD_SHIFTS = 37, /* a class is the shift of its slots' size, plus this if they are packed */
    GUARD_CLASSES = 2 * GUARD_SHIFTS,
    GUARD_MOST_FRAMES = 24,
};

/* A block that is left open was freed when access to it could not be taken away. Its slot is not used again. */
enum guard_state { GUARD_UNUSED, GUARD_CHANGING, GUARD_LIVE, GUARD_FREED, GUARD_LEFT_OPEN };

struct guard_event {
    uint32_t stack; /* an index into the depot's words; 0 if that was full */
    int32_t thread;
};

struct guard_record {
    uint64_t start, size;
    struct guard_event allocation, release;
    uint32_t state;
    uint32_t next; /* the slot that was freed after this one */
};

/* In the depot. */
struct guard_stack {
    uint32_t next, count;
    uint64_t frames[]; /* return addresses, innermost first */
};

/* The misuse that the library finds by itself, without a fault. It notes that in the heap, and executes an illegal
 * instruction. */
enum guard_error { GUARD_NO_ERROR, GUARD_PATTERN_CHANGED, GUARD_FREED_TWICE, GUARD_BAD_POINTER };

struct guard_heap {
    uint64_t pool, records, depot;
    uint32_t region_shift;
    uint32_t error;
    uint64_t error_address;
    int32_t error_thread;
};

/* A file that all the processes of a run map, and count in. */
struct guard_counters {
    uint64_t guarded;
    uint64_t short_of_mappings, short_of_memory, sandboxed; /* blocks that got only patterns, by cause */
    uint64_t unchecked;                                     /* sampled, but left to the program's own allocator */
    uint64_t left_open;
    uint64_t merged;    /* processes that ran out of mappings, and so lost the guard pages that took them */
    uint64_t unsettled; /* processes that rely on patterns, and have not made their last check of them */
    uint32_t tracer;    /* its id while it watches; a robust futex, which the kernel clears if it dies */
};

struct guard_slot {
    unsigned class;
    uint64_t index;
};

static inline bool guard_is_packed(unsigned class)
{
    return class >= GUARD_SHIFTS;
}

static inline bool guard_holds(const struct guard_heap *heap, uint64_t address)
{
    return (address - heap->pool) >> heap->region_shift < GUARD_CLASSES;
}

/* For an address that the pool holds. */
static inline struct guard_slot guard_slot_at(const struct guard_heap *heap, uint64_t address)
{
    uint64_t offset = address - heap->pool;
    unsigned class = offset >> heap->region_shift;
    return (struct guard_slot){class, (offset - ((uint64_t) class << heap->region_shift)) >> class % GUARD_SHIFTS};
}

static inline uint64_t guard_record_address(const struct guard_heap *heap, struct guard_slot slot)
{
    return heap->records + ((uint64_t)slot.class << heap->region_shift) + slot.index * sizeof(struct guard_record);
}
