#include "image/dwarf/units.h"

struct known_units {
    struct dwarf_units units;
    bool is_read;
    struct arena *arena;
};

static void *begin_units(struct elf_image *image, struct arena *arena)
{
    (void)image;
    struct known_units *known = ARENA_NEW(arena, struct known_units);
    known->arena = arena;
    return known;
}

static void add_units(struct known_units *known, Dwarf *dwarf)
{
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        if (entry.addr)
            VECTOR_PUSH(known->arena, &known->units, (struct dwarf_unit){entry, entry});
}

const struct dwarf_units *dwarf_units_of(struct debug_file *debug)
{
    static const struct dwarf_units none;
    static const struct elf_table kind = {begin_units};
    Dwarf *dwarf = debug_file_dwarf(debug);
    if (!dwarf)
        return &none;
    struct known_units *known = elf_image_table(debug->image, &kind);
    if (!known->is_read) {
        add_units(known, dwarf);
        add_units(known, dwarf_getalt(dwarf));
    }
    known->is_read = true;
    return &known->units;
}
