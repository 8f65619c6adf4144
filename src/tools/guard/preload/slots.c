#include "tools/guard/preload/slots.h"

#include "base/memory.h"
#include "tools/guard/preload/syscall_gate.h"

#include <sys/mman.h>

enum {
    LEAST_GROWTH = 32 << 10,
    MOST_GROWTH = 1 << 20,
    CLOSED_QUARANTINE = 256 << 20, /* of address space for each class: 32,768 small blocks */
    PACKED_QUARANTINE = 4 << 20,   /* of memory for each class */
    LEAST_QUARANTINE = 16,         /* guarded blocks, however large */
    PARTS_OF_BUDGET = 32,          /* no class's quarantine or reserve takes more than one */
    MOST_HOLES = 1024,             /* in a class, since each splits a mapping */
};
#define UNMAPPED UINT32_MAX /* as the `next` of a record */

/* Until there is a pool, its address is one that no pointer can have. */
struct guard_heap fathom_guard_heap = {.pool = UINT64_C(1) << 63};
struct slot_class slot_classes[GUARD_CLASSES];

void slots_start(void)
{
    uint64_t pool = LOWEST_POOL + (settings[GUARD_SEED] % POOL_PLACES << REGION_SHIFT);
    uint64_t size = (uint64_t)GUARD_CLASSES << REGION_SHIFT;
    fathom_guard_heap = (struct guard_heap){pool, pool + size, pool + 2 * size, REGION_SHIFT};
}

static struct pages pages_between(unsigned number, uint64_t first, uint64_t end)
{
    struct pages slot = slot_pages((struct guard_slot){number, first});
    return (struct pages){slot.start, (end - first) * slot.size};
}

static bool map_records(unsigned number, uint64_t count)
{
    struct slot_class *class = &slot_classes[number];
    uint64_t needed = align_up(count * sizeof(struct guard_record), PAGE_BYTES);
    uint64_t end = (uint64_t)slot_record((struct guard_slot){number, 0}) + class->record_bytes;
    if (needed > class->record_bytes &&
        !budget_map((struct pages){end, needed - class->record_bytes}, PROT_READ | PROT_WRITE, false))
        return false;
    class->record_bytes = larger(class->record_bytes, needed);
    return true;
}

/* `bytes` is a whole number of pages. */
static bool grow(unsigned number, uint64_t bytes)
{
    struct slot_class *class = &slot_classes[number];
    unsigned shift = number % GUARD_SHIFTS;
    uint64_t end = class->prepared + larger(bytes >> shift, 1);
    struct pages added = pages_between(number, class->prepared, end);
    if (end > UINT64_C(1) << (REGION_SHIFT - shift) || added.size > budget_size() / 4 || !map_records(number, end))
        return false;
    bool is_marked = class->marked == class->prepared && pages_can_mark(number);
    if (guard_is_packed(number) ? !budget_map(added, PROT_READ | PROT_WRITE, false)
                                : !pages_prepare(added, &is_marked, class->marked == class->prepared))
        return false;
    class->prepared = end;
    if (is_marked)
        class->marked = end;
    return true;
}

static void retire(struct slot_class *class)
{
    class->retired = class->used = class->prepared;
    class->waiting = 0;
}

static uint64_t quarantine_of(unsigned number)
{
    unsigned shift = number % GUARD_SHIFTS;
    uint64_t usual = guard_is_packed(number) ? (uint64_t)PACKED_QUARANTINE >> shift
                                             : larger((uint64_t)CLOSED_QUARANTINE >> shift, LEAST_QUARANTINE);
    return smaller(usual, budget_size() / PARTS_OF_BUDGET >> shift);
}

bool slots_take(unsigned number, struct guard_slot *out)
{
    struct slot_class *class = &slot_classes[number];
    if (class->retired < class->marked && !pages_can_mark(number))
        retire(class);
    uint64_t so_far = smaller(class->prepared << number % GUARD_SHIFTS, budget_size() / PARTS_OF_BUDGET);
    uint64_t growth = align_up(smaller(larger(so_far, LEAST_GROWTH), MOST_GROWTH), LEAST_GROWTH);
    if (class->waiting <= quarantine_of(number) && (class->used < class->prepared || grow(number, growth))) {
        *out = (struct guard_slot){number, class->used++};
        return true;
    }
    if (!class->waiting)
        return false;
    *out = (struct guard_slot){number, class->oldest};
    class->oldest = slot_record(*out)->next;
    class->waiting--;
    return true;
}

void slots_queue(struct guard_slot slot)
{
    struct slot_class *class = &slot_classes[slot.class];
    if (slot.index < class->retired && slot_is_marked(slot) && !pages_can_mark(slot.class))
        return;
    if (class->waiting++)
        slot_record((struct guard_slot){slot.class, class->newest})->next = slot.index;
    else
        class->oldest = slot.index;
    class->newest = slot.index;
}

void slots_reserve(uint64_t bytes)
{
    bytes = smaller(bytes, budget_size() / PARTS_OF_BUDGET) / PAGE_BYTES * PAGE_BYTES;
    for (unsigned shift = LEAST_PACKED_SHIFT; shift < REGION_SHIFT && bytes >> shift; shift++) {
        const struct slot_class *class = &slot_classes[GUARD_SHIFTS + shift];
        uint64_t spare = (class->prepared - class->used) << shift;
        if (spare < bytes >> shift << shift)
            grow(GUARD_SHIFTS + shift, align_up(bytes - spare, PAGE_BYTES));
    }
}

static bool is_idle(struct guard_slot slot)
{
    const struct guard_record *record = slot_record(slot);
    return (record->state == GUARD_UNUSED || record->state == GUARD_FREED) && record->next != UNMAPPED;
}

static void unmap_guarded(unsigned number)
{
    struct slot_class *class = &slot_classes[number];
    retire(class);
    for (uint64_t end = class->prepared, holes = 0; end && holes < MOST_HOLES;) {
        uint64_t first = end;
        while (first && is_idle((struct guard_slot){number, first - 1}))
            first--;
        if (first < end && budget_unmap(pages_between(number, first, end)))
            for (holes++; end > first; end--)
                slot_record((struct guard_slot){number, end - 1})->next = UNMAPPED;
        end = first - (first > 0);
    }
}

static void unmap_reserve(unsigned number)
{
    struct slot_class *class = &slot_classes[number];
    unsigned shift = number % GUARD_SHIFTS;
    uint64_t kept = align_up(class->used << shift, PAGE_BYTES) >> shift;
    if (kept < class->prepared && budget_unmap(pages_between(number, kept, class->prepared)))
        class->prepared = kept;
    uint64_t bytes = align_up(class->prepared * sizeof(struct guard_record), PAGE_BYTES);
    uint64_t end = (uint64_t)slot_record((struct guard_slot){number, 0}) + bytes;
    if (bytes < class->record_bytes && budget_unmap((struct pages){end, class->record_bytes - bytes}))
        class->record_bytes = bytes;
}

void slots_unmap_idle(void)
{
    for (unsigned shift = 0; shift < GUARD_SHIFTS && gate_allows(NEED_UNMAP); shift++) {
        unmap_guarded(shift);
        if (gate_allows(NEED_MAP))
            unmap_reserve(GUARD_SHIFTS + shift);
    }
}

/* A live block keeps whatever protection the program has given it. */
void slots_merge_mappings(void)
{
    for (unsigned number = 0; number < GUARD_SHIFTS; number++) {
        const struct slot_class *class = &slot_classes[number];
        uint64_t start = slot_pages((struct guard_slot){number, class->marked}).start;
        for (struct guard_slot slot = {number, class->marked}; slot.index < class->used; slot.index++) {
            const struct guard_record *record = slot_record(slot);
            if (record->state != GUARD_LIVE)
                continue;
            pages_merge((struct pages){start, record->start / PAGE_BYTES * PAGE_BYTES - start});
            start = align_up(record->start + record->size, PAGE_BYTES);
        }
    }
}
