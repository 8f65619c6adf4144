#include "image/dwarf/units.h"

#include "base/order.h"
#include "base/table.h"
#include "image/dwarf/split_files.h"

#include <dwarf.h>
#include <stdlib.h>

/* A unit of the file itself. */
struct own_unit {
    struct dwarf_unit unit;
    bool is_loaded;
    const char *problem;
};

struct unit_range {
    uint64_t start, end;
    struct own_unit *own;
};

struct known_units {
    struct {
        VECTOR_OF(struct own_unit);
    } own;
    struct {
        VECTOR_OF(struct unit_range); /* by address */
    } ranges;
    struct dwarf_units all;
    bool has_own, has_ranges, has_all, is_damaged;
    const char *problem;
    struct arena *arena;
};

static void *begin_units(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    struct known_units *known = ARENA_NEW(arena, struct known_units);
    known->arena = arena;
    return known;
}

/* NULL if there is no DWARF. */
static struct known_units *known_units_of(struct debug_file *debug)
{
    static const struct elf_table kind = {begin_units};
    Dwarf *dwarf = debug_file_dwarf(debug);
    struct known_units *known = dwarf ? elf_image_table(debug->image, &kind) : NULL;
    if (!known || known->has_own)
        return known;
    known->has_own = true;
    Dwarf_Die entry;
    int result = 0;
    for (Dwarf_CU *unit = NULL; (result = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL)) == 0;) {
        if (entry.addr && dwarf_tag(&entry) != 0)
            VECTOR_PUSH(known->arena, &known->own, (struct own_unit){{entry, entry}});
        else
            known->is_damaged = true;
    }
    known->is_damaged |= result < 0;
    return known;
}

static void load(struct known_units *known, struct debug_file *debug, struct own_unit *own)
{
    struct skeleton skeleton;
    bool is_wanted = !own->is_loaded && skeleton_read(&own->unit.skeleton, &skeleton);
    own->is_loaded = true;
    if (!is_wanted)
        return;
    struct joined_unit joined;
    struct error *error = split_unit_load(debug, &skeleton, &joined);
    if (error)
        own->problem = arena_string(known->arena, error->message);
    else
        own->unit = (struct dwarf_unit){joined.entry, joined.skeleton};
    known->problem = known->problem ?: own->problem;
    error_free(error);
}

static void add_units(struct known_units *known, Dwarf *dwarf, bool only_types)
{
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        if (entry.addr && (!only_types || dwarf_tag(&entry) == DW_TAG_type_unit))
            VECTOR_PUSH(known->arena, &known->all, (struct dwarf_unit){entry, entry});
}

const struct dwarf_units *dwarf_units_of(struct debug_file *debug)
{
    static const struct dwarf_units none;
    struct known_units *known = known_units_of(debug);
    if (!known || known->has_all)
        return known ? &known->all : &none;
    known->has_all = true;
    VECTOR_EACH(own, &known->own) {
        load(known, debug, own);
        VECTOR_PUSH(known->arena, &known->all, own->unit);
        if (own->unit.entry.addr != own->unit.skeleton.addr)
            add_units(known, dwarf_cu_getdwarf(own->unit.entry.cu), true);
    }
    add_units(known, dwarf_getalt(debug_file_dwarf(debug)), false);
    return &known->all;
}

/* Code that the linker dropped is left at 0, or by some linkers at 1. */
static void add_range(struct known_units *known, struct unit_range range)
{
    if (range.start > 1 && range.start < range.end && range.own)
        VECTOR_PUSH(known->arena, &known->ranges, range);
}

/* In strict DWARF 2, a unit whose code is in pieces cannot say so itself. */
static void add_listed_ranges(struct known_units *known, Dwarf *dwarf, const struct table *by_offset)
{
    Dwarf_Aranges *listed = NULL;
    size_t count = 0;
    if (!by_offset->count || dwarf_getaranges(dwarf, &listed, &count) != 0)
        return;
    for (size_t index = 0; index < count; index++) {
        Dwarf_Addr start = 0;
        Dwarf_Word size = 0;
        Dwarf_Off offset = 0;
        if (dwarf_getarangeinfo(dwarf_onearange(listed, index), &start, &size, &offset) == 0)
            add_range(known, (struct unit_range){start, start + size, table_find(by_offset, &offset, sizeof offset)});
    }
}

/* Where units share code, as they do an inline function's, the first of them is put last, to be the one found. */
static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *first = left;
    const struct unit_range *second = right;
    return compare_numbers(first->start, second->start)
               ?: compare_numbers(first->end, second->end)
                      ?: compare_numbers((uintptr_t)second->own, (uintptr_t)first->own);
}

/* The units' own ranges come first, since clang leaves .debug_aranges out. */
static void list_ranges(struct known_units *known, Dwarf *dwarf)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct table without_ranges = {0};
    VECTOR_EACH(own, &known->own) {
        Dwarf_Die *entry = &own->unit.skeleton;
        size_t before = known->ranges.count;
        Dwarf_Addr base = 0;
        struct unit_range range = {.own = own};
        for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &range.start, &range.end)) > 0;)
            add_range(known, range);
        Dwarf_Off offset = dwarf_dieoffset(entry);
        if (known->ranges.count == before && dwarf_tag(entry) == DW_TAG_compile_unit)
            *table_slot(&without_ranges, &temporary, &offset, sizeof offset) = own;
    }
    add_listed_ranges(known, dwarf, &without_ranges);
    if (known->ranges.count)
        qsort(known->ranges.items, known->ranges.count, sizeof *known->ranges.items, compare_ranges);

    /* A range that lies within an earlier one would hide the rest of that. */
    size_t kept = 0;
    VECTOR_EACH(range, &known->ranges)
        if (!kept || range->end >= known->ranges.items[kept - 1].end)
            known->ranges.items[kept++] = *range;
    known->ranges.count = kept;
    known->has_ranges = true;
}

const struct dwarf_unit *dwarf_unit_at(struct debug_file *debug, uint64_t address, const char **problem)
{
    struct known_units *known = known_units_of(debug);
    *problem = NULL;
    if (!known)
        return NULL;
    if (!known->has_ranges)
        list_ranges(known, debug_file_dwarf(debug));
    size_t count = COUNT_UP_TO(known->ranges.items, known->ranges.count, start, address);
    if (!count || address >= known->ranges.items[count - 1].end)
        return NULL;
    struct own_unit *own = known->ranges.items[count - 1].own;
    load(known, debug, own);
    *problem = own->problem;
    return &own->unit;
}

const char *dwarf_units_problem(struct debug_file *debug)
{
    const struct known_units *known = known_units_of(debug);
    return known ? known->problem : NULL;
}

bool dwarf_units_are_damaged(struct debug_file *debug)
{
    const struct known_units *known = known_units_of(debug);
    return known && known->is_damaged;
}
