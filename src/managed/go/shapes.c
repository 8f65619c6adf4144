#include "managed/go/shapes.h"

#include "base/text.h"
#include "image/dwarf/die.h"
#include "machine/stack_frame.h"
#include "target/symbols/module_debug_info.h"

#include <dwarf.h>

/* Go's own attributes. */
enum { AT_KIND = 0x2900, AT_ELEMENT = 0x2902, AT_DESCRIPTOR = 0x2904, AT_CLOSURE_OFFSET = 0x2907 };
enum { MOST_ALIASES = 8, MOST_MEMBERS = 4096, TYPE_IN_METHOD_TABLE = 8 };

#define LARGEST_TYPE (UINT64_C(1) << 40)

struct go_shape *go_shapes_add(struct go_shapes *shapes, struct go_shape shape)
{
    static const char *const parts[] = {"hash<",           "bucket<",    "map<",       "table<",     "*table<",
                                        "groupReference<", "noalg.map.", "map.group[", "map.bucket["};
    for (size_t index = 0; index < COUNT_OF(parts); index++)
        shape.is_of_map |= string_starts_with(shape.name, parts[index]);
    shape.number = shapes->all.count;
    shape.size = smaller(shape.size, LARGEST_TYPE);
    struct go_shape *added = arena_copy(&shapes->heap->arena, &shape, sizeof shape);
    VECTOR_PUSH(&shapes->heap->arena, &shapes->all, added);
    return added;
}

/* A map and a channel are pointers to structs that the linker makes up for each of their types. */
static struct go_shape *shape_of_die(struct go_shapes *shapes, Dwarf_Die die)
{
    for (int step = 0; step < MOST_ALIASES && dwarf_tag(&die) == DW_TAG_typedef && !die_number(&die, AT_KIND); step++)
        die_referent(&die, DW_AT_type, &die);
    struct go_shape *shape = table_find(&shapes->by_die, &die.addr, sizeof die.addr);
    if (shape)
        return shape;
    enum go_kind kind = die_number(&die, AT_KIND) % (GO_KIND_UNSAFE_POINTER + 1);
    int tag = dwarf_tag(&die);
    if (!kind)
        kind = tag == DW_TAG_pointer_type     ? GO_KIND_POINTER
               : tag == DW_TAG_structure_type ? GO_KIND_STRUCT
               : tag == DW_TAG_array_type     ? GO_KIND_ARRAY
                                              : kind;
    uint64_t size = kind == GO_KIND_INTERFACE              ? 2L * WORD_BYTES
                    : dwarf_hasattr(&die, DW_AT_byte_size) ? die_number(&die, DW_AT_byte_size)
                                                           : WORD_BYTES;
    shape =
        go_shapes_add(shapes, (struct go_shape){dwarf_diename(&die) ?: "?", size, kind, .has_die = true, .die = die});
    *table_slot(&shapes->by_die, &shapes->heap->arena, &die.addr, sizeof die.addr) = shape;
    return shape;
}

static struct go_shape *referent_of(struct go_shapes *shapes, Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Die type;
    return die_referent(entry, attribute, &type) ? shape_of_die(shapes, type) : NULL;
}

struct go_shape *go_shapes_type_of(struct go_shapes *shapes, Dwarf_Die *entry)
{
    return referent_of(shapes, entry, DW_AT_type);
}

static uint64_t address_of_global(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    bool is_plain = dwarf_getlocation(die_location(entry, DW_AT_location, &attribute), &operations, &count) == 0 &&
                    count == 1 && operations->atom == DW_OP_addr;
    return is_plain ? operations->number : 0;
}

static void note_die(struct go_shapes *shapes, struct table *table, uint64_t address, const Dwarf_Die *die)
{
    struct arena *arena = &shapes->heap->arena;
    *table_slot(table, arena, &address, sizeof address) = arena_copy(arena, die, sizeof *die);
}

static void read_entry(struct go_shapes *shapes, Dwarf_Die *entry)
{
    const struct module *module = shapes->runtime->module;
    Dwarf_Addr address = 0;
    Dwarf_Attribute attribute;
    if (dwarf_tag(entry) == DW_TAG_subprogram) {
        if (dwarf_lowpc(entry, &address) == 0)
            note_die(shapes, &shapes->function_dies, address, entry);
    } else if (dwarf_tag(entry) == DW_TAG_variable) {
        struct go_variable variable = {dwarf_diename(entry), address_of_global(entry),
                                       go_shapes_type_of(shapes, entry)};
        if (variable.name && variable.address && variable.shape)
            VECTOR_PUSH(&shapes->heap->arena, &shapes->globals,
                        (struct go_variable){variable.name, variable.address + module->bias, variable.shape});
    } else if (dwarf_formaddr(dwarf_attr(entry, AT_DESCRIPTOR, &attribute), &address) == 0 && address) {
        note_die(shapes, &shapes->type_dies, go_module_of(module->image)->types.start + address, entry);
    }
}

void go_shapes_begin(struct managed_heap *heap, const struct go_runtime *runtime, struct go_shapes *out)
{
    *out = (struct go_shapes){heap, runtime};
    go_shapes_add(out, (struct go_shape){"", .is_read = true});
    out->string_bytes =
        go_shapes_add(out, (struct go_shape){"string", 1, GO_KIND_ARRAY, .is_repeated = true, .is_read = true});
    VECTOR_EACH(unit, module_units(runtime->module, NULL)) {
        Dwarf_Die top = unit->entry;
        Dwarf_Die entry;
        for (int end = dwarf_srclang(&top) != DW_LANG_Go || dwarf_child(&top, &entry); !end;
             end = dwarf_siblingof(&entry, &entry))
            read_entry(out, &entry);
    }
}

static bool is_among_types(const struct go_shapes *shapes, uint64_t address)
{
    const struct code_range *types = &go_module_of(shapes->runtime->module->image)->types;
    return address % WORD_BYTES == 0 &&
           address - shapes->runtime->module->bias - types->start < types->end - types->start;
}

static struct go_shape *shape_of_descriptor(struct go_shapes *shapes, uint64_t address)
{
    const struct go_runtime *runtime = shapes->runtime;
    uint64_t place = address - runtime->module->bias;
    const Dwarf_Die *die = table_find(&shapes->type_dies, &place, sizeof place);
    if (die)
        return shape_of_die(shapes, *die);
    struct go_type type;
    const char *name = go_runtime_type(runtime, address, &type) && type.kind && type.kind <= GO_KIND_UNSAFE_POINTER
                           ? go_runtime_type_name(runtime, address)
                           : NULL;
    return name ? go_shapes_add(shapes, (struct go_shape){name, type.size, type.kind, .descriptor = place}) : NULL;
}

/* Where a table of methods has its type, a descriptor has a small number. */
struct go_shape *go_shapes_of_word(struct go_shapes *shapes, uint64_t word)
{
    struct go_shape *shape = table_find(&shapes->by_word, &word, sizeof word);
    if (shape)
        return shape->number ? shape : NULL;
    uint64_t inner = page_cache_word(&shapes->heap->memory, word + TYPE_IN_METHOD_TABLE);
    if (!is_among_types(shapes, inner) && !is_among_types(shapes, word))
        return NULL;
    uint64_t descriptor = is_among_types(shapes, inner) ? inner : word;
    shape = table_find(&shapes->by_word, &descriptor, sizeof descriptor) ?: shape_of_descriptor(shapes, descriptor) ?: *shapes->all.items;
    *table_slot(&shapes->by_word, &shapes->heap->arena, &descriptor, sizeof descriptor) = shape;
    *table_slot(&shapes->by_word, &shapes->heap->arena, &word, sizeof word) = shape;
    return shape->number ? shape : NULL;
}

static void add_members(struct go_shapes *shapes, struct go_shape *shape, Dwarf_Die *parent, unsigned offset_attribute)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end && shape->members.count < MOST_MEMBERS;
         end = dwarf_siblingof(&child, &child)) {
        struct go_member member = {dwarf_diename(&child), die_number(&child, offset_attribute),
                                   go_shapes_type_of(shapes, &child)};
        if (!dwarf_hasattr(&child, offset_attribute) || !member.name || !member.shape || member.offset > LARGEST_TYPE)
            continue;
        member.name += *member.name == '&';
        VECTOR_PUSH(&shapes->heap->arena, &shape->members, member);
    }
}

/* From Go 1.23 DWARF says where a closure keeps its variables. */
struct go_shape *go_shapes_of_closure(struct go_shapes *shapes, uint64_t word)
{
    const struct module *module = shapes->runtime->module;
    uint64_t entry = word - module->bias;
    const struct go_function *function =
        word >= module->start && word < module->end ? go_function_at(module->image, entry) : NULL;
    if (!function || function->entry != entry)
        return NULL;
    struct go_shape *shape = table_find(&shapes->by_closure, &entry, sizeof entry);
    if (shape)
        return shape;
    const char *name = arena_format(&shapes->heap->arena, "closure of %s", function->name);
    shape =
        go_shapes_add(shapes, (struct go_shape){name, WORD_BYTES, GO_KIND_STRUCT, .is_read = true, .is_loose = true});
    Dwarf_Die *die = table_find(&shapes->function_dies, &entry, sizeof entry);
    if (die)
        add_members(shapes, shape, die, AT_CLOSURE_OFFSET);
    VECTOR_EACH(member, &shape->members)
        shape->size = larger(shape->size, member->offset + member->shape->size);
    return *table_slot(&shapes->by_closure, &shapes->heap->arena, &entry, sizeof entry) = shape;
}

static void read_die(struct go_shapes *shapes, struct go_shape *shape)
{
    if (shape->kind == GO_KIND_STRUCT)
        add_members(shapes, shape, &shape->die, DW_AT_data_member_location);
    else if (shape->kind == GO_KIND_SLICE)
        shape->element = referent_of(shapes, &shape->die, AT_ELEMENT);
    else if (shape->kind == GO_KIND_POINTER || shape->kind == GO_KIND_ARRAY)
        shape->element = go_shapes_type_of(shapes, &shape->die);
    Dwarf_Die pointer;
    if ((shape->kind == GO_KIND_MAP || shape->kind == GO_KIND_CHANNEL) &&
        die_referent(&shape->die, DW_AT_type, &pointer))
        shape->element = go_shapes_type_of(shapes, &pointer);
}

static void read_descriptor(struct go_shapes *shapes, struct go_shape *shape)
{
    const struct module *module = shapes->runtime->module;
    struct go_type type = {shape->descriptor, shape->size, shape->kind};
    struct go_type element;
    if (go_type_element(module->image, &type, &element))
        shape->element = go_shapes_of_word(shapes, element.address + module->bias);
    struct go_fields fields = go_type_fields(module->image, &type, &shapes->heap->arena);
    VECTOR_EACH(field, &fields) {
        struct go_member member = {field->name, field->offset, go_shapes_of_word(shapes, field->type + module->bias)};
        if (member.shape && member.offset <= LARGEST_TYPE)
            VECTOR_PUSH(&shapes->heap->arena, &shape->members, member);
        else
            shape->is_loose = true;
    }
}

void go_shapes_read(struct go_shapes *shapes, struct go_shape *shape)
{
    if (!shape->is_read)
        (shape->has_die ? read_die : read_descriptor)(shapes, shape);
    shape->is_read = true;
}
