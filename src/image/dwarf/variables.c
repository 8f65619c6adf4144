#include "image/dwarf/variables.h"

#include "base/table.h"
#include "base/text.h"
#include "image/dwarf/die.h"

#include <dwarf.h>
#include <string.h>

enum { DEEPEST_NESTING = 64, MOST_STEPS = 4096 };

struct search {
    uint64_t address;
    const char *name;
    struct spelling *spelling;
    struct variable_entry found;
    int best; /* the rank of `found`, or 0 */
};

static void consider(struct search *search, Dwarf_Die *entry, int rank, bool is_in_scope)
{
    const char *name = dwarf_diename(entry);
    struct variable_entry variable = {*entry, .is_in_scope = is_in_scope, .is_indirect = name && *name == '&'};
    if (!name || dwarf_hasattr(entry, DW_AT_declaration) || !die_referent(entry, DW_AT_type, &variable.type))
        return;
    name += variable.is_indirect;
    if (!string_equals(name, search->name)) {
        spelling_consider(search->spelling, name);
        return;
    }
    if (rank > search->best && (!variable.is_indirect || die_referent(&variable.type, DW_AT_type, &variable.type))) {
        search->found = variable;
        search->best = rank;
    }
}

/* A variable of an inner block hides the others. An optimised copy may leave a variable, or a whole block, to the
 * declaration that it is a copy of. */
static void search_block(struct search *search, Dwarf_Die *block, int depth, bool is_in_scope, bool is_declaration)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING)
        return;
    for (int end = dwarf_child(block, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool has_code = dwarf_hasattr(&child, DW_AT_ranges) || dwarf_hasattr(&child, DW_AT_low_pc);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            consider(search, &child, 2 * (is_in_scope ? depth + 2 : 1) - is_declaration, is_in_scope);
        else if (tag == DW_TAG_lexical_block)
            search_block(search, &child, depth + 1,
                         is_in_scope && !is_declaration && has_code && dwarf_haspc(&child, search->address) > 0,
                         is_declaration);
    }
    Dwarf_Die declaration = die_declaration(block);
    if (declaration.addr != block->addr && !is_declaration)
        search_block(search, &declaration, depth, is_in_scope, true);
}

bool variable_find_local(Dwarf_Die *scope, uint64_t address, const char *name, struct spelling *spelling,
                         struct variable_entry *out)
{
    struct search search = {address, name, spelling};
    search_block(&search, scope, 0, true, false);
    *out = search.found;
    return search.best;
}

struct globals {
    struct table by_name;
    bool is_read;
    struct arena *arena;
};

static void add_global(struct globals *globals, const char *name, Dwarf_Die *entry)
{
    struct global_entries **entries =
        (struct global_entries **)table_slot(&globals->by_name, globals->arena, name, strlen(name));
    *entries = *entries ?: ARENA_NEW(globals->arena, struct global_entries);
    VECTOR_PUSH(globals->arena, *entries, *entry);
}

static void add_globals(struct globals *globals, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    Dwarf_Attribute attribute;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_namespace || dwarf_tag(&child) == DW_TAG_module)
            add_globals(globals, &child, depth + 1);
        if (dwarf_tag(&child) != DW_TAG_variable || dwarf_hasattr(&child, DW_AT_declaration) || !dwarf_diename(&child))
            continue;
        const char *name = dwarf_diename(&child);
        const char *linked = dwarf_formstring(dwarf_attr_integrate(&child, DW_AT_linkage_name, &attribute));
        add_global(globals, strrchr(name, '/') ? strrchr(name, '/') + 1 : name, &child);
        if (linked && !string_equals(linked, name))
            add_global(globals, linked, &child);
    }
}

static void *begin_globals(struct elf_image *image, struct arena *arena)
{
    (void)image;
    return arena_copy(arena, &(struct globals){.arena = arena}, sizeof(struct globals));
}

const struct global_entries *variable_find_globals(struct debug_file *debug, const char *name)
{
    static const struct elf_table kind = {begin_globals};
    if (!debug->image)
        return NULL;
    struct globals *globals = elf_image_table(debug->image, &kind);
    if (!globals->is_read)
        VECTOR_EACH(unit, dwarf_units_of(debug))
            add_globals(globals, &unit->entry, 0);
    globals->is_read = true;
    return table_get(&globals->by_name, name);
}

/* The bytes are counted from the start of `type`, and may begin before it. */
static bool has_hole(Dwarf_Die type, int64_t start, int64_t end, int *steps)
{
    int64_t size = (int64_t)smaller(die_type_size(&type), INT32_MAX);
    if (end <= 0 || (size && start >= size))
        return true;
    if (++*steps > MOST_STEPS || !die_peel_type(&type, &type) ||
        (dwarf_tag(&type) != DW_TAG_structure_type && dwarf_tag(&type) != DW_TAG_class_type))
        return false;
    Dwarf_Die child;
    Dwarf_Die inner;
    for (int last = dwarf_child(&type, &child); !last; last = dwarf_siblingof(&child, &child)) {
        int64_t at =
            (int32_t)(die_number(&child, DW_AT_data_member_location) + die_number(&child, DW_AT_data_bit_offset) / 8);
        bool has_bytes = die_is_field(&child) || dwarf_tag(&child) == DW_TAG_inheritance;
        if (dwarf_tag(&child) == DW_TAG_variant_part ||
            (has_bytes && (!die_referent(&child, DW_AT_type, &inner) || !has_hole(inner, start - at, end - at, steps))))
            return false;
    }
    return true;
}

bool variable_type_has_hole(Dwarf_Die type, uint64_t start, uint64_t end)
{
    return has_hole(type, (int64_t)smaller(start, INT32_MAX), (int64_t)smaller(end, INT32_MAX), &(int){0});
}
