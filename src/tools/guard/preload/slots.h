/* The pool's slots and their records: where they lie, which is next to be used, and giving them back to the kernel.
 * Call these with the lock held, apart from the inline ones. */
#pragma once

#include "tools/guard/preload/library.h"
#include "tools/guard/preload/pages.h"

enum { LEAST_PACKED_SHIFT = 6, REGION_SHIFT = GUARD_SHIFTS - 1 };
/* The kernel puts nothing from here to 0x5500'0000'0000 unless it is asked to, whichever way it lays mappings out. */
#define LOWEST_POOL UINT64_C(0x380000000000)
enum { POOL_PLACES = 128 }; /* the pool starts at one of this many regions from there, chosen at random */

extern EXPORTED struct guard_heap fathom_guard_heap;

struct slot_class {
    uint64_t used, prepared;          /* slots */
    uint64_t marked;                  /* the slots before this one are closed by marks */
    uint64_t retired;                 /* those before this one are not used again */
    uint64_t record_bytes;            /* that are mapped */
    uint32_t oldest, newest, waiting; /* the queue of freed slots */
};

extern struct slot_class slot_classes[GUARD_CLASSES];

/* A quick test that reads no memory. If it is false, so is slots_hold(). */
static inline bool slots_may_hold(const void *pointer)
{
    return ((uint64_t)pointer >> REGION_SHIFT) - (LOWEST_POOL >> REGION_SHIFT) < POOL_PLACES + GUARD_CLASSES;
}

/* The pool's range is not reserved, so someone else may have mapped what lies beyond its slots. */
static inline bool slots_hold(const void *pointer)
{
    if (!guard_holds(&fathom_guard_heap, (uint64_t)pointer))
        return false;
    struct guard_slot slot = guard_slot_at(&fathom_guard_heap, (uint64_t)pointer);
    return slot.index < slot_classes[slot.class].used;
}

static inline struct guard_record *slot_record(struct guard_slot slot)
{
    return (struct guard_record *)guard_record_address(&fathom_guard_heap, slot);
}

static inline struct pages slot_pages(struct guard_slot slot)
{
    unsigned shift = slot.class % GUARD_SHIFTS;
    uint64_t region = fathom_guard_heap.pool + ((uint64_t)slot.class << fathom_guard_heap.region_shift);
    return (struct pages){region + (slot.index << shift), UINT64_C(1) << shift};
}

static inline bool slot_is_marked(struct guard_slot slot)
{
    return slot.index < slot_classes[slot.class].marked;
}

/* Chooses where the pool lies, and maps nothing. */
void slots_start(void);
/* A slot that has never been used, until enough are in quarantine; then the one that has waited longest. */
bool slots_take(unsigned number, struct guard_slot *out);
void slots_queue(struct guard_slot slot);

/* Maps packed slots ahead of need: so many bytes of each size, as far as the budget allows. */
void slots_reserve(uint64_t bytes);
/* Unmaps the slots that hold no block. */
void slots_unmap_idle(void);
/* See pages_merge(). */
void slots_merge_mappings(void);
