#include "types/dwarf_types.h"

#include "base/text.h"
#include "image/dwarf/die.h"
#include "image/dwarf/units.h"

#include <ctype.h>
#include <dwarf.h>

enum { DEEPEST_NESTING = 64 };

/* The attribute that Go gives each type, and two of its values, which are those of reflect.Kind. */
enum { ATTRIBUTE_GO_KIND = 0x2900, GO_KIND_SLICE = 23, GO_KIND_STRING = 24 };

/* Of one struct or union. */
struct loader {
    struct dwarf_types *types;
    struct debug_file *debug;
    Dwarf_Die entry;
    bool is_loading;
};

static const struct type *import(struct dwarf_types *types, Dwarf_Die *entry, int depth);

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Names are printed as they are, so they must not be able to control a terminal. */
static const char *name_of(struct dwarf_types *types, Dwarf_Die *entry)
{
    char *name = arena_string(types->arena, dwarf_diename(entry) ?: "");
    for (char *next = name; *next; next++)
        if (!isprint((unsigned char)*next))
            *next = '?';
    return name;
}

static const struct type *import_type_of(struct dwarf_types *types, Dwarf_Die *entry, int depth)
{
    Dwarf_Die type;
    return die_referent(entry, DW_AT_type, &type) ? import(types, &type, depth + 1) : &type_void;
}

static void list_records(struct dwarf_types *types, Dwarf_Die *parent, const char *scope, int depth)
{
    Dwarf_Die child;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        const char *name = is_record(tag) || tag == DW_TAG_namespace ? dwarf_diename(&child) : NULL;
        if (!name || dwarf_hasattr(&child, DW_AT_signature))
            continue;
        SCOPED(text_free) struct text full = {0};
        Dwarf_Die declared; /* a definition outside its scope refers to its declaration inside */
        if (die_referent(&child, DW_AT_specification, &declared))
            text_add(&full, table_find(&types->qualified_names, &declared.addr, sizeof declared.addr) ?: "");
        else
            text_format(&full, "%s:%s", scope, name);
        if (tag == DW_TAG_namespace)
            list_records(types, &child, full.bytes, depth + 1);
        else if (dwarf_hasattr(&child, DW_AT_declaration))
            *table_slot(&types->qualified_names, types->arena, &child.addr, sizeof child.addr) =
                arena_string(types->arena, full.bytes);
        else if (!table_get(&types->definitions, full.bytes))
            table_put(&types->definitions, types->arena, full.bytes, arena_copy(types->arena, &child, sizeof child));
    }
}

/* One source file may define a struct that another only declares. */
static Dwarf_Die *find_definition(struct dwarf_types *types, Dwarf_Die *declaration)
{
    void **is_scanned = table_slot(&types->scanned, types->arena, &types->debug, sizeof(void *));
    if (!*is_scanned) {
        *is_scanned = types;
        const char *scope = arena_format(types->arena, "%p", (void *)types->debug);
        const struct dwarf_units *units = dwarf_units_of(types->debug);
        VECTOR_EACH(unit, units)
            list_records(types, &unit->entry, scope, 0);
    }
    const char *name = table_find(&types->qualified_names, &declaration->addr, sizeof declaration->addr);
    return name ? table_get(&types->definitions, name) : NULL;
}

/* DWARF before version 5 counts from the top of the word that holds the bit-field. */
static uint64_t bit_offset_of(Dwarf_Die *entry, const struct member *member)
{
    uint64_t offset = 8 * die_number(entry, DW_AT_data_member_location) + die_number(entry, DW_AT_data_bit_offset);
    if (!dwarf_hasattr(entry, DW_AT_bit_offset))
        return offset;
    uint64_t word = die_number(entry, DW_AT_byte_size) ?: type_size(member->type);
    return offset + 8 * word - die_number(entry, DW_AT_bit_offset) - member->bit_width;
}

/* It must lie within its record, and not contain it. */
static bool is_sound(const struct member *member, const struct type *record)
{
    const struct type *inner = type_resolve(member->type);
    while (inner->kind == TYPE_ARRAY)
        inner = type_resolve(inner->target);
    if (inner->load_members && ((struct loader *)inner->loader)->is_loading)
        return false;
    if (type_is_record(inner))
        type_members(inner);
    uint64_t bits = member->bit_width ?: 8 * type_size(member->type);
    bool is_placed = member->bit_width
                         ? type_is_integer(member->type) && bits <= 8 * smaller(type_size(member->type), 8)
                         : member->bit_offset % 8 == 0;
    return is_placed && inner->kind != TYPE_VOID && bits <= 8 * record->size &&
           member->bit_offset <= 8 * record->size - bits;
}

/* A base class is a member without a name, whose members count as the record's own. Bases come last, since the
 * record's own members hide theirs. */
static void load_members(struct type *record)
{
    struct loader *loader = record->loader;
    struct dwarf_types *types = loader->types;
    loader->is_loading = true;
    types->debug = loader->debug;
    for (int wants_bases = 0; wants_bases < 2; wants_bases++) {
        Dwarf_Die child;
        for (int end = dwarf_child(&loader->entry, &child); !end; end = dwarf_siblingof(&child, &child)) {
            bool is_base = dwarf_tag(&child) == DW_TAG_inheritance && !die_number(&child, DW_AT_virtuality);
            if (wants_bases ? !is_base : !die_is_field(&child))
                continue;
            struct member member = {name_of(types, &child), import_type_of(types, &child, 0),
                                    .bit_width = die_number(&child, DW_AT_bit_size)};
            member.bit_offset = bit_offset_of(&child, &member);
            if (is_sound(&member, record))
                VECTOR_PUSH(types->arena, &record->members, member);
        }
    }
    loader->is_loading = false;
}

static bool starts_with_pointer_and_length(const struct type *record)
{
    const struct members *members = type_members(record);
    return members->count >= 2 && type_kind(members->items[0].type) == TYPE_POINTER && !members->items[0].bit_offset &&
           type_is_integer(members->items[1].type) && members->items[1].bit_offset == 8 * sizeof(uint64_t) &&
           record->size >= 2 * sizeof(uint64_t);
}

static void note_sequence(Dwarf_Die *entry, struct type *type)
{
    uint64_t kind = die_number(entry, ATTRIBUTE_GO_KIND);
    if (type->kind == TYPE_STRUCT && (kind == GO_KIND_SLICE || kind == GO_KIND_STRING) &&
        starts_with_pointer_and_length(type))
        type->sequence = kind == GO_KIND_SLICE ? SEQUENCE_SLICE : SEQUENCE_STRING;
}

static void fill_record(struct dwarf_types *types, Dwarf_Die *entry, struct type *type)
{
    type->kind = dwarf_tag(entry) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
    type->is_incomplete = dwarf_hasattr(entry, DW_AT_declaration);
    if (type->is_incomplete)
        return;
    type->load_members = load_members;
    type->loader = arena_copy(types->arena, &(struct loader){types, types->debug, *entry}, sizeof(struct loader));
}

static void fill_enumeration(struct dwarf_types *types, Dwarf_Die *entry, int depth, struct type *type)
{
    const struct type *underlying = import_type_of(types, entry, depth);
    type->kind = TYPE_ENUM;
    type->is_signed = !type_is_integer(underlying) || type_is_signed(underlying);
    Dwarf_Die child;
    for (int end = dwarf_child(entry, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_enumerator)
            VECTOR_PUSH(types->arena, &type->enumerators,
                        (struct enumerator){name_of(types, &child), (int64_t)die_number(&child, DW_AT_const_value)});
}

/* `range` is the outermost dimension, and its siblings are the others. */
static const struct type *import_array(struct dwarf_types *types, Dwarf_Die *range, const struct type *element,
                                       int depth)
{
    Dwarf_Die next;
    if (depth < DEEPEST_NESTING && dwarf_siblingof(range, &next) == 0)
        element = import_array(types, &next, element, depth + 1);
    Dwarf_Attribute attribute;
    Dwarf_Word last = 0;
    bool has_last = dwarf_formudata(dwarf_attr(range, DW_AT_upper_bound, &attribute), &last) == 0;
    uint64_t count = has_last ? last + 1 : die_number(range, DW_AT_count);
    bool fits = count <= INT32_MAX / larger(type_size(element), 1);
    struct type *array = (struct type *)type_array_of(types->arena, element, fits ? count : 0);
    array->is_foreign = true;
    return array;
}

static const struct type *import_number(struct dwarf_types *types, Dwarf_Die *entry, int depth, struct type *type)
{
    uint64_t encoding = die_number(entry, DW_AT_encoding);
    if (!type->size || type->size > 16 || type->size & (type->size - 1))
        return &type_void;
    type->kind = encoding == DW_ATE_float && type->size >= sizeof(float) ? TYPE_FLOAT : TYPE_INTEGER;
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (dwarf_tag(entry) == DW_TAG_enumeration_type)
        fill_enumeration(types, entry, depth, type);
    return type;
}

static const struct type *make_type(struct dwarf_types *types, Dwarf_Die *entry, int depth)
{
    struct type *type = ARENA_NEW(types->arena, struct type);
    *type = (struct type){.name = name_of(types, entry), .is_foreign = true};
    type->size = smaller(die_number(entry, DW_AT_byte_size), INT32_MAX);
    int tag = dwarf_tag(entry);
    Dwarf_Die range;
    switch (tag) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return import_number(types, entry, depth, type);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        fill_record(types, entry, type);
        return type;
    case DW_TAG_array_type:
        return dwarf_child(entry, &range) ? &type_void
                                          : import_array(types, &range, import_type_of(types, entry, depth), depth);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        *type = *type_pointer_to(types->arena, import_type_of(types, entry, depth));
        type->is_userland = true;
        return type;
    case DW_TAG_typedef:
    case DW_TAG_subroutine_type:
        if (tag == DW_TAG_subroutine_type && type->size == sizeof(uint64_t)) /* Go's func is a pointer */
            return &type_unsigned_long;
        type->kind = tag == DW_TAG_typedef ? TYPE_TYPEDEF : TYPE_FUNCTION;
        type->size = 0;
        type->target = import_type_of(types, entry, depth);
        return type;
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return import_type_of(types, entry, depth);
    default:
        return &type_void;
    }
}

/* A type is remembered only once it is made, so a loop in the DWARF ends in void. */
static const struct type *import(struct dwarf_types *types, Dwarf_Die *entry, int depth)
{
    if (is_record(dwarf_tag(entry)) && dwarf_hasattr(entry, DW_AT_declaration))
        entry = find_definition(types, entry) ?: entry;
    const struct type *type = table_find(&types->by_entry, &entry->addr, sizeof entry->addr);
    if (type || depth > DEEPEST_NESTING)
        return type ?: &type_void;
    type = make_type(types, entry, depth);
    *table_slot(&types->by_entry, types->arena, &entry->addr, sizeof entry->addr) = (void *)type;
    note_sequence(entry, (struct type *)type);
    return type;
}

const struct type *dwarf_types_import(struct dwarf_types *types, struct debug_file *debug, Dwarf_Die *entry)
{
    types->debug = debug;
    return import(types, entry, 0);
}
