#include "managed/python/heap_types.h"

#include "base/text.h"
#include "machine/stack_frame.h"

enum { LARGEST_TYPE = 64 << 10, LONGEST_NAME = 200, MOST_BASES = 128, MOST_MEMBERS = 1024, MOST_SHARED_KEYS = 255 };
enum { HEAD_BYTES = 16, MEMBER_OBJECT = 6, MEMBER_OBJECT_OR_ERROR = 16 };

static const struct {
    const char *name;
    enum python_kind kind;
} kinds[] = {
    {"dict", PYTHON_DICT},
    {"list", PYTHON_LIST},
    {"tuple", PYTHON_TUPLE},
    {"hamt_bitmap_node", PYTHON_TUPLE}, /* these two have the values of context variables */
    {"hamt_collision_node", PYTHON_TUPLE},
    {"set", PYTHON_SET},
    {"frozenset", PYTHON_SET},
    {"collections.deque", PYTHON_DEQUE},
    {"_queue.SimpleQueue", PYTHON_QUEUE},
    {"xml.etree.ElementTree.Element", PYTHON_XML_ELEMENT},
    {"str", PYTHON_STR},
    {"bytes", PYTHON_BYTES},
    {"bytearray", PYTHON_BYTE_ARRAY},
    {"array.array", PYTHON_ARRAY},
    {"int", PYTHON_INT},
    {"float", PYTHON_FLOAT},
    {"type", PYTHON_TYPE},
    {"weakref.ReferenceType", PYTHON_WEAK},
    {"weakref.ProxyType", PYTHON_WEAK},
    {"weakref.CallableProxyType", PYTHON_WEAK},
    {"generator", PYTHON_GENERATOR},
    {"coroutine", PYTHON_GENERATOR},
    {"async_generator", PYTHON_GENERATOR},
    {"frame", PYTHON_FRAME},
    {"module", PYTHON_MODULE},
    {"code", PYTHON_CODE},
};

/* Fields that often lead to a leak, and that their types do not list. */
static const struct {
    const char *type, *name;
    uint32_t offset;
} unlisted_fields[] = {
    {"function", "__code__", 48},         {"function", "__defaults__", 56},
    {"function", "__kwdefaults__", 64},   {"cell", "cell_contents", 16},
    {"BaseException", "args", 24},        {"BaseException", "__traceback__", 40},
    {"BaseException", "__context__", 48}, {"BaseException", "__cause__", 56},
    {"traceback", "tb_next", 16},         {"frame", "f_back", 16},
    {"managedbuffer", "obj", 40},         {"builtin_function_or_method", "__self__", PYTHON_BUILTIN_SELF},
};

/* By the numbers of structmember.h. */
static const struct heap_field member_kinds[] = {
    {.type_name = "short", .size = 2, .kind = HEAP_SIGNED},
    {.type_name = "int", .size = 4, .kind = HEAP_SIGNED},
    {.type_name = "long", .size = 8, .kind = HEAP_SIGNED},
    {.type_name = "float", .size = 4, .kind = HEAP_FLOAT},
    {.type_name = "double", .size = 8, .kind = HEAP_FLOAT},
    [MEMBER_OBJECT] = {.type_name = "object", .size = 8, .kind = HEAP_POINTER},
    [11] = {.type_name = "unsigned int", .size = 4, .kind = HEAP_UNSIGNED},
    [12] = {.type_name = "unsigned long", .size = 8, .kind = HEAP_UNSIGNED},
    [14] = {.type_name = "bool", .size = 1, .kind = HEAP_BOOLEAN},
    [MEMBER_OBJECT_OR_ERROR] = {.type_name = "object", .size = 8, .kind = HEAP_POINTER},
    [17] = {.type_name = "long long", .size = 8, .kind = HEAP_SIGNED},
    [19] = {.type_name = "Py_ssize_t", .size = 8, .kind = HEAP_SIGNED},
};

static const char *text_at(struct python_heap *python, uint64_t place)
{
    return snapshot_string(python->heap->snapshot, python_heap_word(python, place), LONGEST_NAME) ?: "";
}

uint64_t python_heap_lookup(struct python_heap *python, uint64_t place, const char *name)
{
    uint64_t dictionary = python_heap_word(python, place);
    const struct python_type *type = python_type_of(python, dictionary);
    if (!type || type->kind != PYTHON_DICT)
        return 0;
    struct python_entries entries =
        python_entries_of(&python->memory, python_heap_word(python, dictionary + PYTHON_DICT_KEYS),
                          python_heap_word(python, dictionary + PYTHON_DICT_VALUES));
    return heap_spend(python->heap, smaller(entries.count, UINT16_MAX))
               ? python_value_named(&python->memory, entries, name)
               : 0;
}

/* A type that is being read. A field is kept by the byte at which it starts. */
struct reading {
    struct python_heap *python;
    struct python_type *type;
    struct heap_field *fields;
};

static void add_field(const struct reading *reading, const char *name, uint64_t offset, struct heap_field field)
{
    field.name = name;
    field.offset = (int64_t)offset;
    if (field.size && offset >= HEAD_BYTES && offset < reading->type->basic_size && !reading->fields[offset].name)
        reading->fields[offset] = field;
}

static void add_members(const struct reading *reading, uint64_t base)
{
    struct python_heap *python = reading->python;
    uint64_t member = python_heap_word(python, base + PYTHON_TYPE_MEMBERS);
    for (size_t count = 0; member && count < MOST_MEMBERS && python_heap_word(python, member) &&
                           heap_spend(python->heap, PYTHON_MEMBER_BYTES);
         count++, member += PYTHON_MEMBER_BYTES) {
        const char *name = text_at(python, member);
        uint32_t kind = python_int(&python->memory, member + PYTHON_MEMBER_KIND);
        /* Those such as __dictoffset__ only tell where something else is. */
        if (kind < COUNT_OF(member_kinds) && !string_ends_with(name, "offset__"))
            add_field(reading, name, python_heap_word(python, member + PYTHON_MEMBER_OFFSET), member_kinds[kind]);
    }
}

/* A class that a program has written may have any name. */
static void read_bases(const struct reading *reading)
{
    struct python_heap *python = reading->python;
    struct python_type *type = reading->type;
    uint64_t base = type->address;
    for (size_t count = 0; base && count < MOST_BASES;
         count++, base = python_heap_word(python, base + PYTHON_TYPE_BASE)) {
        add_members(reading, base);
        uint64_t flags = python_heap_word(python, base + PYTHON_TYPE_FLAGS);
        if (flags & PYTHON_IS_ON_HEAP && !(flags & PYTHON_IS_IMMUTABLE))
            continue;
        const char *name = text_at(python, base + PYTHON_TYPE_NAME);
        for (size_t index = 0; index < COUNT_OF(kinds); index++) {
            if (string_equals(name, kinds[index].name)) {
                type->kind = kinds[index].kind;
                type->kind_size = smaller(python_heap_word(python, base + PYTHON_TYPE_BASIC_SIZE), type->basic_size);
            }
        }
        for (size_t index = 0; index < COUNT_OF(unlisted_fields); index++)
            if (string_equals(name, unlisted_fields[index].type))
                add_field(reading, unlisted_fields[index].name, unlisted_fields[index].offset,
                          member_kinds[MEMBER_OBJECT]);
    }
}

/* Whether a word is one that the type's kind has no code for. */
static bool is_scanned(const struct python_heap *python, const struct python_type *type, uint64_t offset)
{
    switch (type->kind) {
    case PYTHON_PLAIN:
    case PYTHON_MODULE:
    case PYTHON_QUEUE:
        return true;
    case PYTHON_GENERATOR:
        return offset < python->offsets->generator_frame;
    case PYTHON_CODE: /* a later word is never set in some versions, and may hold an old address */
        return offset <= PYTHON_CODE_LINES;
    case PYTHON_FRAME:
        return offset < PYTHON_FRAME_OBJECT_REFERENCES_END;
    case PYTHON_TUPLE:
    case PYTHON_BYTES:
    case PYTHON_INT:
        return false; /* the items come first */
    default:
        return offset >= type->kind_size;
    }
}

static void list_fields(const struct reading *reading)
{
    struct python_type *type = reading->type;
    struct managed_heap *heap = reading->python->heap;
    uint64_t weak_list = python_heap_word(reading->python, type->address + PYTHON_TYPE_WEAK_LIST_OFFSET);
    add_field(reading, "__weakref__", weak_list, member_kinds[MEMBER_OBJECT]);
    add_field(reading, "__dict__", type->dictionary_offset, member_kinds[MEMBER_OBJECT]);
    for (uint64_t offset = HEAD_BYTES; offset < type->basic_size; offset++) {
        const struct heap_field *field = &reading->fields[offset];
        if (field->name)
            VECTOR_PUSH(&heap->arena, &type->layout.fields, *field);
        if (offset % WORD_BYTES == 0 && offset + WORD_BYTES <= type->basic_size && offset != weak_list &&
            (!field->name || field->kind == HEAP_POINTER) && is_scanned(reading->python, type, offset))
            VECTOR_PUSH(&heap->arena, &type->slots,
                        (struct python_slot){offset, field->name ? heap_label(heap, field->name) : HEAP_UNNAMED_WORD});
    }
}

static void read_attributes(struct python_heap *python, struct python_type *type)
{
    if (!(type->flags & PYTHON_IS_ON_HEAP))
        return;
    type->shared_keys = python_heap_word(python, type->address + python->memory.layout->type_shared_keys);
    struct python_entries entries =
        type->shared_keys ? python_entries_of(&python->memory, type->shared_keys, 0) : (struct python_entries){0};
    for (uint64_t index = 0; index < smaller(entries.count, MOST_SHARED_KEYS); index++) {
        const char *name =
            python_string(&python->memory, python_heap_word(python, entries.keys + index * entries.key_step));
        VECTOR_PUSH(&python->heap->arena, &type->attributes, heap_label(python->heap, name ?: ""));
    }
}

static bool is_metatype(struct python_heap *python, uint64_t address)
{
    uint64_t flags = python_heap_word(python, address + PYTHON_TYPE_FLAGS);
    return flags & PYTHON_IS_READY && flags >> PYTHON_IS_METATYPE_BIT == 1;
}

/* The type of a type's type, and so on, soon comes to `type`, which is its own. */
static bool is_type(struct python_heap *python, uint64_t address)
{
    for (int depth = 0; address % WORD_BYTES == 0 && depth < 4; depth++) {
        uint64_t above = python_heap_word(python, address + PYTHON_OBJECT_TYPE);
        if (!is_metatype(python, above))
            return false;
        if (above == address)
            return true;
        address = above;
    }
    return false;
}

static struct python_type *read_type(struct python_heap *python, uint64_t address)
{
    struct python_type read = {address, python_heap_word(python, address + PYTHON_TYPE_FLAGS),
                               python_heap_word(python, address + PYTHON_TYPE_BASIC_SIZE),
                               python_heap_word(python, address + PYTHON_TYPE_ITEM_SIZE),
                               (int64_t)python_heap_word(python, address + PYTHON_TYPE_DICTIONARY_OFFSET)};
    if (!is_type(python, address) || !(read.flags & PYTHON_IS_READY) || read.basic_size < HEAD_BYTES ||
        read.basic_size > LARGEST_TYPE || read.item_size > LARGEST_TYPE || !heap_spend(python->heap, read.basic_size))
        return NULL;
    struct python_type *type = arena_copy(&python->heap->arena, &read, sizeof read);
    uint64_t managed =
        PYTHON_HAS_MANAGED_DICTIONARY | (python->memory.layout->minor > 11 ? PYTHON_HAS_MANAGED_WEAK_LIST : 0);
    type->header_size =
        (type->flags & PYTHON_IS_COLLECTED ? PYTHON_LINKS_BEFORE : 0) + (type->flags & managed ? 2 * WORD_BYTES : 0);
    if (type->flags & PYTHON_HAS_MANAGED_DICTIONARY)
        type->dictionary_offset = 0;
    SCOPED(memory_release) struct heap_field *fields = memory_allocate(type->basic_size, sizeof *fields);
    read_bases(&(struct reading){python, type, fields});
    list_fields(&(struct reading){python, type, fields});
    read_attributes(python, type);
    return type;
}

struct python_type *python_type_at(struct python_heap *python, uint64_t address)
{
    struct python_type **recent = &python->recent_types[address / WORD_BYTES % COUNT_OF(python->recent_types)];
    if (*recent && (*recent)->address == address)
        return *recent;
    struct python_type *type = table_find(&python->types, &address, sizeof address);
    if (!type && (type = read_type(python, address)))
        *table_slot(&python->types, &python->heap->arena, &address, sizeof address) = type;
    return type ? *recent = type : NULL;
}

/* A block that has been freed has 0 or an address in place of a count. From 3.14 the highest bits are flags. A word
 * that only seems to be a reference may lead to memory that no core has, which is no gap. */
struct python_type *python_type_of(struct python_heap *python, uint64_t object)
{
    struct page_cache *memory = &python->heap->memory;
    bool lacks_memory = memory->lacks_memory;
    uint64_t count = page_cache_word(memory, object);
    struct python_type *type = (uint32_t)count && !(uint16_t)(count >> 32)
                                   ? python_type_at(python, page_cache_word(memory, object + PYTHON_OBJECT_TYPE))
                                   : NULL;
    memory->lacks_memory = type ? memory->lacks_memory : lacks_memory;
    return type;
}

const struct heap_type *python_type_shown(struct python_heap *python, struct python_type *type)
{
    if (type->shown)
        return type->shown;
    struct python_memory *memory = &python->memory;
    const char *name = text_at(python, type->address + PYTHON_TYPE_NAME);
    const char *module = NULL;
    if (type->flags & PYTHON_IS_ON_HEAP) {
        module =
            python_string(memory, python_heap_lookup(python, type->address + PYTHON_TYPE_DICTIONARY, "__module__"));
        uint64_t full_name = python_heap_word(python, type->address + memory->layout->type_shared_keys - WORD_BYTES);
        name = module ? python_string(memory, full_name) ?: name : name;
    }
    if (module && !string_equals(module, "builtins"))
        name = arena_format(&python->heap->arena, "%s.%s", module, name);
    return type->shown = heap_type_named(python->heap, name, !module || !table_get(&python->program_modules, module));
}
