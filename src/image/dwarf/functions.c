#include "image/dwarf/functions.h"

#include "base/order.h"
#include "base/table.h"
#include "image/dwarf/die.h"
#include "image/elf/demangle.h"

#include <dwarf.h>
#include <stdlib.h>

enum { DEEPEST_NESTING = 256, LONGEST_CHAIN = 8 };

struct listing {
    struct dwarf_functions functions;
    bool is_read;
    struct table scopes; /* by entry, for a function with no linked name: what goes before its own */
    struct table names;  /* by entry */
    struct arena *arena;
};

struct walk {
    struct listing *listing;
    const struct dwarf_unit *unit;
    bool has_namespaces;
};

/* Of a function in several parts, the first that is listed has its start. Code that the linker dropped is left at 0. */
static uint64_t start_of(Dwarf_Die *entry)
{
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    return dwarf_ranges(entry, 0, &base, &start, &end) > 0 && end > start ? start : 0;
}

static void walk_scope(struct walk *walk, Dwarf_Die *entry, const char *scope, int depth);

static void walk_code(struct walk *walk, Dwarf_Die *parent, struct dwarf_function *host, int depth)
{
    Dwarf_Die child;
    Dwarf_Die origin;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && die_referent(&child, DW_AT_abstract_origin, &origin))
            VECTOR_PUSH(walk->listing->arena, &host->inlined, origin);
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
            walk_code(walk, &child, host, depth + 1);
        else if (tag == DW_TAG_subprogram || (walk->has_namespaces && tag != DW_TAG_formal_parameter))
            walk_scope(walk, &child, "", depth + 1);
    }
}

static void walk_function(struct walk *walk, Dwarf_Die *entry, const char *scope, int depth)
{
    struct listing *listing = walk->listing;
    struct dwarf_function function = {start_of(entry), *entry, walk->unit};
    if (*scope && !dwarf_hasattr(entry, DW_AT_linkage_name))
        *table_slot(&listing->scopes, listing->arena, &entry->addr, sizeof entry->addr) = (char *)scope;
    if (function.address || (walk->has_namespaces && !dwarf_hasattr(entry, DW_AT_declaration)))
        walk_code(walk, entry, &function, depth);
    if (function.address)
        VECTOR_PUSH(listing->arena, &listing->functions, function);
}

static void walk_scope(struct walk *walk, Dwarf_Die *entry, const char *scope, int depth)
{
    int tag = dwarf_tag(entry);
    bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
    if (tag == DW_TAG_subprogram)
        walk_function(walk, entry, scope, depth);
    if (depth && tag != DW_TAG_namespace && tag != DW_TAG_module && !(is_class && walk->has_namespaces))
        return;
    const char *name = depth ? dwarf_diename(entry) : NULL;
    if (name || tag == DW_TAG_namespace)
        scope = arena_format(walk->listing->arena, "%s%s::", scope, name ?: "(anonymous namespace)");
    Dwarf_Die child;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(entry, &child); !end; end = dwarf_siblingof(&child, &child))
        walk_scope(walk, &child, scope, depth + 1);
}

static bool is_c(int language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}

static int compare_functions(const void *first, const void *second)
{
    return compare_numbers(((const struct dwarf_function *)first)->address,
                           ((const struct dwarf_function *)second)->address);
}

static void *begin_listing(struct elf_image *image, struct arena *arena)
{
    (void)image;
    return arena_copy(arena, &(struct listing){.arena = arena}, sizeof(struct listing));
}

static struct listing *listing_of(struct debug_file *debug)
{
    static const struct elf_table kind = {begin_listing};
    return elf_image_table(debug->image, &kind);
}

/* A function that several units define is listed by each, at the one address that the linker has kept. */
static void drop_repeats(struct dwarf_functions *functions)
{
    size_t kept = 0;
    VECTOR_EACH(function, functions)
        if (!kept || functions->items[kept - 1].address != function->address)
            functions->items[kept++] = *function;
    functions->count = kept;
}

const struct dwarf_functions *dwarf_functions_of(struct debug_file *debug)
{
    static const struct dwarf_functions none;
    if (!debug->image)
        return &none;
    struct listing *listing = listing_of(debug);
    if (listing->is_read)
        return &listing->functions;
    listing->is_read = true;
    VECTOR_EACH(unit, dwarf_units_of(debug)) {
        Dwarf_Die entry = unit->entry;
        int language = dwarf_srclang(&entry);
        if (dwarf_tag(&entry) != DW_TAG_type_unit)
            walk_scope(&(struct walk){listing, unit, !is_c(language) && language != DW_LANG_Go}, &entry, "", 0);
    }
    if (listing->functions.count)
        qsort(listing->functions.items, listing->functions.count, sizeof(struct dwarf_function), compare_functions);
    drop_repeats(&listing->functions);
    return &listing->functions;
}

static struct function_name make_name(struct listing *listing, Dwarf_Die entry)
{
    Dwarf_Attribute attribute;
    const char *linked = dwarf_formstring(dwarf_attr_integrate(&entry, DW_AT_linkage_name, &attribute))
                             ?: dwarf_formstring(dwarf_attr_integrate(&entry, DW_AT_MIPS_linkage_name, &attribute));
    const char *written = linked ? demangle_name(listing->arena, linked) : NULL;
    if (written != linked)
        return (struct function_name){written, linked};
    const char *scope = NULL;
    written = dwarf_diename(&entry) ?: "";
    for (int count = 0; count < LONGEST_CHAIN && !scope && !linked; count++) {
        scope = table_find(&listing->scopes, &entry.addr, sizeof entry.addr);
        if (!die_referent(&entry, DW_AT_abstract_origin, &entry) && !die_referent(&entry, DW_AT_specification, &entry))
            break;
    }
    return (struct function_name){scope ? arena_format(listing->arena, "%s%s", scope, written) : written};
}

struct function_name dwarf_function_name(struct debug_file *debug, Dwarf_Die *entry)
{
    struct listing *listing = listing_of(debug);
    Dwarf_Die declaration = die_declaration(entry);
    void **slot = table_slot(&listing->names, listing->arena, &declaration.addr, sizeof declaration.addr);
    if (!*slot) {
        struct function_name name = make_name(listing, declaration);
        *slot = arena_copy(listing->arena, &name, sizeof name);
    }
    return *(struct function_name *)*slot;
}
