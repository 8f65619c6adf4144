#include "tools/guard/finding.h"

#include "base/text.h"
#include "tools/analyze/crash/faulting_instruction.h"
#include "tools/guard/preload/abi.h"

#include <inttypes.h>

static bool read_heap(struct snapshot *snapshot, struct guard_heap *heap)
{
    uint64_t address = snapshot_find_symbol(snapshot, GUARD_HEAP_SYMBOL);
    if (!address || !snapshot_read(snapshot, address, heap, sizeof *heap) || heap->region_shift >= GUARD_SHIFTS)
        return false;
    const siginfo_t *signal = &snapshot->signal;
    if (signal->si_signo == SIGILL)
        return heap->error && heap->error_thread == snapshot->threads.items->inner_id;
    heap->error = GUARD_NO_ERROR;
    return signal->si_signo == SIGSEGV && signal->si_code > 0 && guard_holds(heap, (uint64_t)signal->si_addr);
}

static uint64_t distance_from(const struct guard_record *record, uint64_t address)
{
    if (address < record->start)
        return record->start - address;
    return address - smaller(address, record->start + record->size);
}

/* The page between two blocks guards both, so a fault there belongs to the nearer. */
static bool find_block(struct snapshot *snapshot, const struct guard_heap *heap, uint64_t address,
                       struct guard_record *out)
{
    *out = (struct guard_record){0};
    if (!guard_holds(heap, address))
        return false;
    struct guard_slot slot = guard_slot_at(heap, address);
    uint64_t reach = heap->error == GUARD_NO_ERROR;
    for (uint64_t index = slot.index - smaller(slot.index, reach); index <= slot.index + reach; index++) {
        struct guard_record record;
        uint64_t place = guard_record_address(heap, (struct guard_slot){slot.class, index});
        if (snapshot_read(snapshot, place, &record, sizeof record) && record.state != GUARD_UNUSED &&
            guard_holds(heap, record.start) &&
            (!out->start || distance_from(&record, address) < distance_from(out, address)))
            *out = record;
    }
    return out->start;
}

bool guard_has_finding(struct snapshot *snapshot)
{
    struct guard_heap heap;
    struct guard_record record;
    uint64_t address = (uint64_t)snapshot->signal.si_addr;
    if (!read_heap(snapshot, &heap))
        return false;
    /* A fault within a live block comes of the program's own mprotect(). */
    return heap.error || (find_block(snapshot, &heap, address, &record) &&
                          (record.release.thread || address - record.start >= record.size));
}

static struct block_event read_event(struct snapshot *snapshot, const struct guard_heap *heap, struct guard_event event)
{
    uint64_t kept = heap->depot + event.stack * sizeof(uint64_t);
    uint64_t count = event.stack ? snapshot_integer(snapshot, kept + offsetof(struct guard_stack, count), 4) : 0;
    struct stack stack = {0};
    for (uint64_t index = 0; index < smaller(count, GUARD_MOST_FRAMES); index++) {
        struct registers registers = {0};
        registers.values[DWARF_PC] = snapshot_integer(snapshot, kept + offsetof(struct guard_stack, frames[index]), 8);
        struct frame frame = frame_make(snapshot, &registers, false);
        if (!frame.module || !string_equals(frame.module->name, GUARD_LIBRARY_NAME))
            VECTOR_PUSH(&snapshot->arena, &stack, frame);
    }
    return (struct block_event){event.thread, backtrace_describe(snapshot, &stack, false)};
}

static enum verdict judge(const struct guard_heap *heap, const struct guard_finding *finding)
{
    if (heap->error == GUARD_FREED_TWICE)
        return VERDICT_DOUBLE_FREE;
    if (heap->error == GUARD_BAD_POINTER)
        return VERDICT_BAD_FREE;
    if (finding->release.thread)
        return VERDICT_USE_AFTER_FREE;
    return finding->offset < 0 ? VERDICT_HEAP_UNDERRUN : VERDICT_HEAP_OVERRUN;
}

static const char *describe(struct snapshot *snapshot, const struct stack *stack, const struct guard_finding *finding,
                            const struct crash *crash)
{
    struct arena *arena = &snapshot->arena;
    if (!finding->has_block)
        return arena_format(arena, "freed 0x%" PRIx64 ", which is no block of the heap", crash->address);
    if (crash->verdict == VERDICT_DOUBLE_FREE)
        return arena_format(arena, "freed a block of %" PRIu64 " bytes that was already free", finding->size);
    const char *place = arena_format(arena, "offset %" PRId64 " of a %sblock of %" PRIu64 " bytes", finding->offset,
                                     finding->release.thread ? "freed " : "", finding->size);
    if (crash->verdict == VERDICT_BAD_FREE)
        return arena_format(arena, "freed a pointer to %s", place);
    if (finding->is_deferred)
        return arena_format(arena, "found that %s had been written earlier", place);
    bool writes = access_examine(snapshot, stack->items, crash->address).writes;
    return arena_format(arena, "%s %s", writes ? "wrote to" : "read", place);
}

struct guard_finding guard_finding_examine(struct snapshot *snapshot, const struct stack *stack, struct crash *crash)
{
    struct guard_finding finding = {0};
    struct guard_heap heap;
    if (!guard_has_finding(snapshot) || !read_heap(snapshot, &heap))
        return finding;
    crash->has_address = true;
    crash->address = heap.error ? heap.error_address : (uint64_t)snapshot->signal.si_addr;
    struct guard_record record;
    if (find_block(snapshot, &heap, crash->address, &record))
        finding = (struct guard_finding){.has_block = true,
                                         .start = record.start,
                                         .size = record.size,
                                         .offset = (int64_t)(crash->address - record.start),
                                         .is_deferred = heap.error == GUARD_PATTERN_CHANGED,
                                         .allocation = read_event(snapshot, &heap, record.allocation),
                                         .release = read_event(snapshot, &heap, record.release)};
    finding.is_trap = heap.error;
    crash->verdict = judge(&heap, &finding);
    crash->action = describe(snapshot, stack, &finding, crash);
    return finding;
}
