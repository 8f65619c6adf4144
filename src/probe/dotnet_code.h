/* How to find .NET's code, and the frame that it has built, in the runtime's own tables. Probes do that in a running
 * process and the tracer in a snapshot, so this header is compiled both to BPF and natively.
 *
 *     the code map, in five levels -> fragments -> a section -> a heap -> its nibble map -> a method's header
 *                                                            -> or an image of ReadyToRun code
 *
 * A header and an image each have a sorted table of functions. Each handler of a method is a function of its own, and
 * a method that has called its `finally` makes one frame with it, as in the runtime's own traces. These layouts are the
 * same from .NET 8 to 10, and the last publishes them as a data contract. All state is volatile, so that the verifier's
 * paths join. */
#pragma once

#include "probe/dotnet_search.h"

typedef volatile struct dotnet_search dotnet_search_t;

/* Whoever includes this defines it. For bytes that cannot be read, it gives 0 and sets `has_failed`. */
DOTNET_INLINE uint64_t dotnet_read(dotnet_search_t *search, uint64_t address, uint64_t size);

/* The lowest bit of a pointer in the map marks what can be unloaded. */
DOTNET_INLINE uint64_t dotnet_find_section(dotnet_search_t *search, uint64_t code_map)
{
    search->next = code_map;
    for (unsigned level = DOTNET_MAP_LEVELS; level-- > 0 && search->next;) {
        uint64_t index = search->site >> (DOTNET_MAP_LOWEST_BIT + DOTNET_MAP_BITS * level) & UINT8_MAX;
        search->next = dotnet_read(search, (search->next & ~1) + WORD_BYTES * index, WORD_BYTES);
    }
    for (unsigned step = 0; step < DOTNET_MOST_FRAGMENTS && search->next; step++) {
        search->may_be_unloaded = search->next & 1;
        search->next &= ~1;
        search->base = dotnet_read(search, search->next + DOTNET_FRAGMENT_START, WORD_BYTES);
        if (search->site >= search->base &&
            search->site < dotnet_read(search, search->next + DOTNET_FRAGMENT_END, WORD_BYTES))
            return dotnet_read(search, search->next + DOTNET_FRAGMENT_SECTION, WORD_BYTES);
        search->next = dotnet_read(search, search->next, WORD_BYTES);
    }
    return 0;
}

/* These two leave a table of functions in `next` and `count`. */
DOTNET_INLINE void dotnet_open_image(dotnet_search_t *search)
{
    uint64_t header = search->base + dotnet_read(search, search->base + PE_HEADER_POINTER, sizeof(uint32_t));
    uint64_t table = dotnet_read(search, header + PE_DIRECTORIES + 8L * PE_FUNCTIONS_DIRECTORY, WORD_BYTES);
    search->next = search->base + (uint32_t)table;
    search->count = (table >> 32) / DOTNET_FUNCTION_BYTES;
    search->kind = DOTNET_PRECOMPILED;
}

DOTNET_INLINE void dotnet_open_method(dotnet_search_t *search)
{
    search->next = dotnet_read(search, search->start - WORD_BYTES, WORD_BYTES);
    if (search->next <= DOTNET_LAST_STUB_KIND)
        return;
    search->method = dotnet_read(search, search->next + DOTNET_HEADER_METHOD, WORD_BYTES);
    search->count = dotnet_read(search, search->next + DOTNET_HEADER_COUNT, sizeof(uint32_t));
    search->next += DOTNET_HEADER_FUNCTIONS;
    search->kind = DOTNET_JITTED;
}

/* Leaves in `start` the last method of a unit that starts at or before the site. From .NET 10, a unit that one method
 * covers has that method's offset instead, marked by a last nibble above 8. `next` is the unit's offset. */
DOTNET_INLINE bool dotnet_search_unit(dotnet_search_t *search, uint64_t heap_base)
{
    uint64_t last = search->count & 15;
    if (last > 8) {
        search->start = heap_base + (search->count - last) + 4 * (last - 9);
        return true;
    }
    for (unsigned index = 8; index-- > 0; search->count >>= 4) {
        search->start = heap_base + search->next + (uint64_t)DOTNET_NIBBLE_BYTES * index + 4 * (search->count & 15) - 4;
        if (search->count & 15 && search->start <= search->site)
            return true;
    }
    return false;
}

/* The search is in three parts, which a probe has as three functions, so that the verifier meets each once. The first
 * sets `kind`. For a heap it leaves that as DOTNET_STUB, with the heap in `method`. */
DOTNET_INLINE void dotnet_find_code(dotnet_search_t *search, uint64_t code_map)
{
    search->has_failed = search->method = search->may_be_unloaded = search->is_handler = 0;
    search->kind = DOTNET_NO_CODE;
    uint64_t section = dotnet_find_section(search, code_map);
    if (!section)
        return;
    search->kind = DOTNET_STUB;
    search->method = dotnet_read(search, section + DOTNET_SECTION_HEAP, WORD_BYTES);
    if (dotnet_read(search, section + DOTNET_SECTION_MODULE, WORD_BYTES))
        dotnet_open_image(search);
}

DOTNET_INLINE void dotnet_read_unit(dotnet_search_t *search)
{
    search->count = dotnet_read(search, search->unwind_info + search->next / DOTNET_UNIT_BYTES * sizeof(uint32_t),
                                sizeof(uint32_t));
}

/* Meanwhile `size` has the heap's base, and `unwind_info` its nibbles. */
DOTNET_INLINE void dotnet_find_method(dotnet_search_t *search)
{
    if (search->kind != DOTNET_STUB || !search->method)
        return;
    search->size = dotnet_read(search, search->method + DOTNET_HEAP_BASE, WORD_BYTES);
    search->unwind_info = dotnet_read(search, search->method + DOTNET_HEAP_NIBBLES, WORD_BYTES);
    search->method = 0;
    search->next = (search->site - search->size) / DOTNET_UNIT_BYTES * DOTNET_UNIT_BYTES;
    dotnet_read_unit(search);
    if (!dotnet_search_unit(search, search->size)) {
        for (unsigned step = 0; step < DOTNET_MOST_UNITS && !(search->count | search->has_failed); step++) {
            search->has_failed = !search->next;
            search->next -= DOTNET_UNIT_BYTES;
            dotnet_read_unit(search);
        }
        search->has_failed |= !dotnet_search_unit(search, search->size);
    }
    dotnet_open_method(search);
}

/* What lies between an image's functions is stubs. */
DOTNET_INLINE void dotnet_find_function(dotnet_search_t *search)
{
    enum { MOST_HALVINGS = 24 };
    if (search->kind < DOTNET_JITTED)
        return;
    for (unsigned step = 0; step < MOST_HALVINGS && search->count > 1; step++) {
        uint64_t start = dotnet_read(search, search->next + search->count / 2 * DOTNET_FUNCTION_BYTES, 4);
        uint64_t is_above = (int64_t)(search->site - search->base - start) >> 63;
        search->next += search->count / 2 * DOTNET_FUNCTION_BYTES & ~is_above;
        search->count -= search->count / 2;
    }
    uint64_t bounds = dotnet_read(search, search->next, WORD_BYTES);
    search->is_handler = search->kind == DOTNET_JITTED && search->start != search->base + (uint32_t)bounds;
    search->start = search->base + (uint32_t)bounds;
    search->size = (bounds >> 32) - (uint32_t)bounds;
    search->unwind_info = search->base + dotnet_read(search, search->next + DOTNET_FUNCTION_UNWIND_INFO, 4);
    if (search->site - search->start >= search->size)
        search->kind = DOTNET_STUB;
}

DOTNET_INLINE bool dotnet_is_in_epilogue(dotnet_search_t *search)
{
    search->next = search->site;
    for (unsigned step = 0; step < DOTNET_MOST_POPS; step++) {
        search->count = dotnet_run_pop(&search->rule, dotnet_read(search, search->next, 2));
        search->next += search->count;
        if (!search->count)
            break;
    }
    if (search->next != search->site)
        return true;
    uint64_t code = dotnet_read(search, search->site, search->size - (search->site - search->start) < 5 ? 3 : 5);
    return dotnet_leaves_function(code, search->site - search->start, search->size);
}

/* Sets `rule`, for the function that has been found. Meanwhile `count` has the header of its UNWIND_INFO, with a bit
 * that keeps it from being 0. */
DOTNET_INLINE void dotnet_find_rule(dotnet_search_t *search, bool is_interrupted)
{
    search->rule.is_from_fp = search->rule.cfa_offset = search->rule.fp_offset = 0;
    if (is_interrupted && dotnet_is_in_epilogue(search))
        search->count = 0;
    else
        search->count = dotnet_read(search, search->unwind_info, DOTNET_UNWIND_HEADER) | UINT64_C(1) << 32;
    search->has_failed |= search->count && !dotnet_unwind_is_known(search->count);
    search->next = 0;
    for (unsigned step = 0; step < DOTNET_MOST_UNWIND_CODES && search->next < dotnet_unwind_slots(search->count);
         step++) {
        uint64_t code =
            dotnet_read(search, search->unwind_info + DOTNET_UNWIND_HEADER + DOTNET_UNWIND_SLOT * search->next,
                        3L * DOTNET_UNWIND_SLOT);
        search->next += dotnet_undo_prologue(&search->rule, search->count, code, search->site - search->start);
    }
    search->has_failed |= search->next != dotnet_unwind_slots(search->count);
    search->rule.cfa_offset += RETURN_ADDRESS_TO_CFA;
}

/* Sets `rule` for a stub that has been interrupted. What lies before a stub need not be readable. */
DOTNET_INLINE void dotnet_find_rule_of_stub(dotnet_search_t *search)
{
    search->rule.is_from_fp = search->rule.fp_offset = 0;
    search->count = dotnet_arguments_pushed(dotnet_read(search, search->site - 2L * WORD_BYTES, WORD_BYTES),
                                            dotnet_read(search, search->site - WORD_BYTES, WORD_BYTES),
                                            dotnet_read(search, search->site, sizeof(uint16_t)));
    search->next = search->site % DOTNET_STUB_ALIGNMENT;
    for (unsigned step = 0; step < DOTNET_RESOLVER_BYTES / DOTNET_STUB_ALIGNMENT; step++) {
        uint64_t first = dotnet_read(search, search->site - search->next, WORD_BYTES);
        search->count += dotnet_resolver_has_pushed(first, search->next);
        search->next += DOTNET_STUB_ALIGNMENT;
    }
    search->rule.cfa_offset = ENTRY_SP_TO_CFA + WORD_BYTES * search->count;
    search->has_failed = false;
}

/* Whether that rule leads to a return address. Code that is not in the map may be the runtime's copy of its write
 * barrier, and then it does. */
DOTNET_INLINE bool dotnet_stub_has_caller(dotnet_search_t *search, uint64_t sp)
{
    uint64_t caller = dotnet_read(search, sp + search->rule.cfa_offset - RETURN_ADDRESS_TO_CFA, WORD_BYTES);
    bool is_found = dotnet_ends_in_call(dotnet_read(search, caller - WORD_BYTES, WORD_BYTES));
    search->has_failed = false;
    return is_found;
}
