#include "managed/python/heap_objects.h"

#include "machine/stack_frame.h"

/* The keys of a larger dictionary are data, and not names. */
enum { MOST_NAMED_KEYS = 256, LONGEST_NAMED_KEY = 60, MOST_SLOTS = 1 << 16, INTERNED_BITS = 3 };
enum { LOWEST_ADDRESS = 1 << 16, MOST_UNKNOWN_ITEMS = 1 << 24 };
/* No header has these. */
enum { DEQUE_FIRST_BLOCK = 24, DEQUE_FIRST_INDEX = 40, DEQUE_BLOCK_ITEMS = 64 };
enum { QUEUE_ITEMS = 40, QUEUE_CAPACITY = 48 };
enum { ELEMENT_TAG = 16, ELEMENT_TEXT = 24, ELEMENT_TAIL = 32, ELEMENT_EXTRA = 40 };
enum { EXTRA_LENGTH = 8, EXTRA_CAPACITY = 16, EXTRA_CHILDREN = 24, EXTRA_FIRST_CHILDREN = 32, EXTRA_BYTES = 64 };
enum { ARRAY_CAPACITY = 32, ARRAY_FORMAT = 40, ARRAY_FORMAT_ITEM_SIZE = 4 };

static void add_at(struct python_heap *python, uint64_t place, heap_label_t label)
{
    heap_add_reference(python->heap, python_heap_word(python, place), label);
}

static void add_items(struct python_heap *python, uint64_t first, uint64_t count, uint64_t step, heap_label_t label)
{
    if (heap_spend(python->heap, count))
        for (uint64_t index = 0; index < count; index++)
            add_at(python, first + index * step, label);
}

/* A key that the source spells out is interned. */
static heap_label_t label_of_key(struct python_heap *python, uint64_t key)
{
    struct arena *arena = &python->heap->arena;
    const heap_label_t *known = table_find(&python->key_labels, &key, sizeof key);
    if (known)
        return *known;
    const struct python_type *type = python_type_of(python, key);
    if (!type || type->kind != PYTHON_STR || !(python_heap_word(python, key + PYTHON_STRING_STATE) & INTERNED_BITS) ||
        python_heap_word(python, key + PYTHON_OBJECT_SIZE) > LONGEST_NAMED_KEY)
        return HEAP_ITEM;
    heap_label_t label =
        heap_label(python->heap, arena_format(arena, "['%s']", python_string(&python->memory, key) ?: ""));
    *table_slot(&python->key_labels, arena, &key, sizeof key) = arena_copy(arena, &label, sizeof label);
    return label;
}

/* Each of these gives the size of what the object has outside itself. */

static uint64_t size_of_values(struct python_heap *python, uint64_t keys, uint64_t values)
{
    struct page_cache *memory = &python->heap->memory;
    if (python->memory.layout->values_items) {
        uint64_t capacity = page_cache_integer(memory, values, 1);
        return align_up(capacity, WORD_BYTES) + (capacity + 1) * WORD_BYTES;
    }
    uint8_t capacity =
        page_cache_word(memory, keys + PYTHON_KEYS_COUNT) + page_cache_word(memory, keys + PYTHON_KEYS_USABLE);
    return page_cache_integer(memory, values - 1, 1) + (uint64_t)capacity * WORD_BYTES;
}

static uint64_t examine_dictionary(struct python_heap *python, uint64_t object)
{
    struct page_cache *memory = &python->heap->memory;
    uint64_t keys = page_cache_word(memory, object + PYTHON_DICT_KEYS);
    uint64_t values = page_cache_word(memory, object + PYTHON_DICT_VALUES);
    struct python_entries entries = python_entries_of(&python->memory, keys, values);
    if (!heap_spend(python->heap, 2 * smaller(entries.count, INT64_MAX)))
        return 0;
    for (uint64_t index = 0; index < entries.count; index++) {
        uint64_t key = page_cache_word(memory, entries.keys + index * entries.key_step);
        uint64_t value = page_cache_word(memory, entries.values + index * entries.value_step);
        if (!values)
            heap_add_reference(python->heap, key, HEAP_KEY);
        if (value)
            heap_add_reference(python->heap, value,
                               entries.count <= MOST_NAMED_KEYS ? label_of_key(python, key) : HEAP_ITEM);
    }
    if (values) {
        bool is_embedded =
            python->memory.layout->values_items && page_cache_integer(memory, values + PYTHON_VALUES_ARE_EMBEDDED, 1);
        return is_embedded ? 0 : size_of_values(python, keys, values);
    }
    if (page_cache_word(memory, keys) != 1) /* all that are empty share theirs */
        return 0;
    uint64_t room = (UINT64_C(2) << page_cache_integer(memory, keys + PYTHON_KEYS_SIZE_BITS, 1) % 48) / 3;
    return PYTHON_KEYS_INDICES + (UINT64_C(1) << page_cache_integer(memory, keys + PYTHON_KEYS_INDEX_BITS, 1) % 48) +
           room * entries.key_step;
}

static uint64_t examine_set(struct python_heap *python, uint64_t object)
{
    uint64_t table = python_heap_word(python, object + PYTHON_SET_TABLE);
    uint64_t count = python_heap_word(python, object + PYTHON_SET_MASK) + 1;
    add_items(python, table, count, 2L * WORD_BYTES, HEAP_ITEM);
    return table == object + PYTHON_SET_SMALL_TABLE ? 0 : count * 2 * WORD_BYTES;
}

/* A block has a link to the one before, its items, and a link to the next. */
static uint64_t examine_deque(struct python_heap *python, uint64_t object)
{
    uint64_t left = python_heap_word(python, object + PYTHON_OBJECT_SIZE);
    uint64_t block = python_heap_word(python, object + DEQUE_FIRST_BLOCK);
    uint64_t size = 0;
    for (uint64_t index = python_heap_word(python, object + DEQUE_FIRST_INDEX) % DEQUE_BLOCK_ITEMS;
         block && heap_spend(python->heap, DEQUE_BLOCK_ITEMS); index = 0) {
        uint64_t count = smaller(left, DEQUE_BLOCK_ITEMS - index);
        add_items(python, block + (index + 1) * WORD_BYTES, count, WORD_BYTES, HEAP_ITEM);
        size += (DEQUE_BLOCK_ITEMS + 2L) * WORD_BYTES;
        left -= count;
        block = left ? python_heap_word(python, block + (DEQUE_BLOCK_ITEMS + 1L) * WORD_BYTES) : 0;
    }
    return size;
}

/* From 3.13 it has a ring, whose free places are 0. Before that, one of its words is a list. */
static uint64_t examine_queue(struct python_heap *python, uint64_t object)
{
    if (python->memory.layout->minor < 13)
        return 0;
    uint64_t capacity = python_heap_word(python, object + QUEUE_CAPACITY);
    add_items(python, python_heap_word(python, object + QUEUE_ITEMS), capacity, WORD_BYTES, HEAP_ITEM);
    return capacity * WORD_BYTES;
}

/* The lowest bit of a text says that it is a list of strings, yet to be joined. */
static uint64_t examine_xml_element(struct python_heap *python, uint64_t object)
{
    struct managed_heap *heap = python->heap;
    add_at(python, object + ELEMENT_TAG, heap_label(heap, "tag"));
    heap_add_reference(heap, python_heap_word(python, object + ELEMENT_TEXT) / 2 * 2, heap_label(heap, "text"));
    heap_add_reference(heap, python_heap_word(python, object + ELEMENT_TAIL) / 2 * 2, heap_label(heap, "tail"));
    uint64_t extra = python_heap_word(python, object + ELEMENT_EXTRA);
    if (!extra)
        return 0;
    uint64_t children = python_heap_word(python, extra + EXTRA_CHILDREN);
    add_at(python, extra, heap_label(heap, "attrib"));
    add_items(python, children, python_heap_word(python, extra + EXTRA_LENGTH), WORD_BYTES, HEAP_ITEM);
    return EXTRA_BYTES + (children == extra + EXTRA_FIRST_CHILDREN
                              ? 0
                              : python_heap_word(python, extra + EXTRA_CAPACITY) * WORD_BYTES);
}

static void examine_type(struct python_heap *python, uint64_t object)
{
    struct managed_heap *heap = python->heap;
    add_at(python, object + PYTHON_TYPE_DICTIONARY, heap_label(heap, "__dict__"));
    add_at(python, object + PYTHON_TYPE_BASE, heap_label(heap, "__base__"));
    add_at(python, object + PYTHON_TYPE_BASES, heap_label(heap, "__bases__"));
    add_at(python, object + PYTHON_TYPE_ORDER, heap_label(heap, "__mro__"));
    add_at(python, object + PYTHON_TYPE_SUBCLASSES, HEAP_NO_LABEL);
    uint64_t keys = object + python->memory.layout->type_shared_keys;
    add_items(python, keys - PYTHON_TYPE_NAME_BEFORE_KEYS, 3, WORD_BYTES, HEAP_NO_LABEL);
    add_at(python, keys + WORD_BYTES, HEAP_NO_LABEL);
    if (python_heap_word(python, keys)) {
        struct python_entries entries = python_entries_of(&python->memory, python_heap_word(python, keys), 0);
        add_items(python, entries.keys, entries.count, entries.key_step, HEAP_NO_LABEL);
    }
}

struct python_slots python_slots_of(struct python_heap *python, uint64_t frame)
{
    struct python_memory *memory = &python->memory;
    const struct python_layout *layout = memory->layout;
    uint64_t code = python_reference(memory, frame + layout->frame_code);
    if (!python_is_a(memory, code, "code"))
        return (struct python_slots){0};
    struct python_slots slots = {frame + layout->frame_slots, python_word(memory, code + PYTHON_CODE_LOCAL_NAMES),
                                 smaller(python_int(memory, code + layout->code_local_count), MOST_SLOTS)};
    slots.room = slots.local_count + smaller(python_int(memory, code + layout->code_stack_size), MOST_SLOTS);
    uint64_t top = layout->minor < 14 ? python_int(memory, frame + PYTHON_FRAME_TOP)
                                      : (python_word(memory, frame + PYTHON_FRAME_TOP) - slots.first) / WORD_BYTES;
    slots.count = top <= slots.room ? top : slots.local_count;
    return heap_spend(python->heap, slots.count) ? slots : (struct python_slots){0};
}

const char *python_slot_name(struct python_heap *python, const struct python_slots *slots, uint64_t index)
{
    const struct python_type *tuple = index < slots->local_count ? python_type_of(python, slots->names) : NULL;
    if (!tuple)
        return NULL;
    uint64_t name = python_heap_word(python, slots->names + tuple->basic_size + index * WORD_BYTES);
    void **known = table_slot(&python->local_names, &python->heap->arena, &name, sizeof name);
    return *known = *known ?: (void *)python_string(&python->memory, name);
}

/* From 3.14 a value that is only borrowed has a tag. */
static uint64_t examine_frame(struct python_heap *python, uint64_t frame)
{
    struct managed_heap *heap = python->heap;
    struct python_slots slots = python_slots_of(python, frame);
    if (!slots.first)
        return 0;
    add_at(python, frame + python->memory.layout->frame_code, HEAP_NO_LABEL);
    add_at(python, frame + python->offsets->frame_function, HEAP_NO_LABEL);
    add_at(python, frame + python->offsets->frame_locals, HEAP_NO_LABEL);
    add_at(python, frame + python->offsets->frame_object, HEAP_NO_LABEL);
    for (uint64_t index = 0; index < slots.count; index++) {
        uint64_t value = python_heap_word(python, slots.first + index * WORD_BYTES);
        if (value && !(value & PYTHON_TAG_BITS))
            heap_add_reference(heap, value, heap_label(heap, python_slot_name(python, &slots, index) ?: ""));
    }
    return slots.room * WORD_BYTES;
}

static uint64_t examine_generator(struct python_heap *python, uint64_t object)
{
    uint64_t frame = object + python->offsets->generator_frame;
    int8_t state = (int8_t)page_cache_integer(&python->heap->memory, frame - PYTHON_GENERATOR_STATE_BEFORE_FRAME, 1);
    return state < PYTHON_FRAME_CLEARED ? examine_frame(python, frame) : 0;
}

/* It takes a frame over only if it outlives the call. */
static uint64_t examine_frame_object(struct python_heap *python, uint64_t object)
{
    uint64_t frame = python_heap_word(python, object + PYTHON_FRAME_OBJECT_FRAME);
    uint64_t owner = page_cache_integer(&python->heap->memory, frame + python->memory.layout->frame_owner, 1);
    return owner == PYTHON_OWNED_BY_FRAME_OBJECT ? examine_frame(python, frame) : 0;
}

/* One that is not ASCII may keep its UTF-8 too: the length and the address follow the head that all have. */
static uint64_t size_of_string(struct python_heap *python, const struct python_type *type, uint64_t object)
{
    const struct python_layout *layout = python->memory.layout;
    uint64_t state = python_heap_word(python, object + PYTHON_STRING_STATE);
    uint64_t head = python_string_width(state) ? python_string_data(layout, state) : type->basic_size;
    uint64_t size = head + (python_heap_word(python, object + PYTHON_OBJECT_SIZE) + 1) * (state >> 2 & 7);
    if (head == layout->compact_data && python_heap_word(python, object + layout->ascii_data + WORD_BYTES))
        size += python_heap_word(python, object + layout->ascii_data) + 1;
    return size;
}

static uint64_t count_items(struct python_heap *python, const struct python_type *type, uint64_t object)
{
    if (!type->item_size || type->kind == PYTHON_GENERATOR || type->kind == PYTHON_FRAME)
        return 0;
    uint64_t count = python_heap_word(python, object + PYTHON_OBJECT_SIZE);
    if (type->kind == PYTHON_PLAIN) /* it may keep something else there */
        return count < MOST_UNKNOWN_ITEMS ? count : 0;
    if (type->kind != PYTHON_INT)
        return count;
    return larger(python->memory.layout->minor > 11 ? count >> 3 : count > INT64_MAX ? -count : count, 1);
}

static uint64_t examine_kind(struct python_heap *python, const struct python_type *type, uint64_t object,
                             uint64_t items)
{
    switch (type->kind) {
    case PYTHON_DICT:
        return examine_dictionary(python, object);
    case PYTHON_LIST:
        add_items(python, python_heap_word(python, object + PYTHON_LIST_ITEMS),
                  python_heap_word(python, object + PYTHON_OBJECT_SIZE), WORD_BYTES, HEAP_ITEM);
        /* A list that is being sorted has a capacity of -1. */
        return python_heap_word(python, object + PYTHON_LIST_CAPACITY) % UINT64_MAX * WORD_BYTES;
    case PYTHON_TUPLE:
        add_items(python, object + type->kind_size, items, WORD_BYTES, HEAP_ITEM);
        return 0;
    case PYTHON_SET:
        return examine_set(python, object);
    case PYTHON_DEQUE:
        return examine_deque(python, object);
    case PYTHON_QUEUE:
        return examine_queue(python, object);
    case PYTHON_XML_ELEMENT:
        return examine_xml_element(python, object);
    case PYTHON_BYTE_ARRAY:
        return python_heap_word(python, object + PYTHON_BYTE_ARRAY_CAPACITY);
    case PYTHON_ARRAY:
        return python_heap_word(python, object + ARRAY_CAPACITY) *
               python_int(&python->memory, python_heap_word(python, object + ARRAY_FORMAT) + ARRAY_FORMAT_ITEM_SIZE);
    case PYTHON_TYPE:
        examine_type(python, object);
        return 0;
    case PYTHON_WEAK:
        add_at(python, object + PYTHON_WEAK_CALLBACK, HEAP_NO_LABEL);
        return 0;
    case PYTHON_GENERATOR:
        return examine_generator(python, object);
    case PYTHON_FRAME:
        return examine_frame_object(python, object);
    default:
        return 0;
    }
}

static uint64_t examine_attributes(struct python_heap *python, const struct python_type *type, uint64_t object)
{
    struct python_attributes attributes = python_attributes_of(&python->memory, object, type->flags, type->basic_size);
    heap_add_reference(python->heap, attributes.dictionary, python->dictionary_label);
    uint64_t skipped = python->memory.layout->values_items;
    bool is_inline = skipped && type->flags & PYTHON_HAS_INLINE_VALUES;
    if (!attributes.values)
        return is_inline ? size_of_values(python, 0, object + type->basic_size) : 0;
    uint64_t count = smaller(type->attributes.count,
                             skipped ? page_cache_integer(&python->heap->memory, attributes.values, 1) : SIZE_MAX);
    for (uint64_t index = 0; index < count; index++)
        add_at(python, attributes.values + skipped + index * WORD_BYTES, type->attributes.items[index]);
    return size_of_values(python, type->shared_keys, attributes.values);
}

static bool is_in_file(struct python_heap *python, uint64_t address)
{
    if (address / PAGE_BYTES == python->dynamic_page)
        return false;
    if (space_module_at(python->heap->snapshot->space, address))
        return true;
    python->dynamic_page = address / PAGE_BYTES;
    return false;
}

/* An array of addresses can seem to be an object, if its second is that of a type and its first is low enough to be a
 * count. A container has links before it, or zeros, and where there is doubt its neighbours must lead back to it. */
static bool is_mistaken(struct python_heap *python, const struct python_type *type, uint64_t address)
{
    uint64_t count = python_heap_word(python, address);
    bool may_be_address = count >= LOWEST_ADDRESS && count % WORD_BYTES == 0;
    if (!(type->flags & PYTHON_IS_COLLECTED))
        return may_be_address && python_type_of(python, count);
    uint64_t links = address - PYTHON_LINKS_BEFORE;
    uint64_t next = python_heap_word(python, links);
    uint64_t previous = python_heap_word(python, links + WORD_BYTES) & ~(uint64_t)PYTHON_LINK_FLAGS;
    if (next && (next < LOWEST_ADDRESS || previous < LOWEST_ADDRESS))
        return true;
    return may_be_address && (next || previous) &&
           (python_heap_word(python, previous) & ~(uint64_t)PYTHON_LINK_FLAGS) != links;
}

bool python_examine(struct managed_heap *heap, uint64_t address, struct heap_object *out)
{
    struct python_heap *python = heap->state;
    struct python_type *type = is_in_file(python, address) ? NULL : python_type_of(python, address);
    if (!type || is_mistaken(python, type, address) || !heap_spend(heap, type->slots.count))
        return false;
    uint64_t items = count_items(python, type, address);
    uint64_t size =
        type->kind == PYTHON_STR ? size_of_string(python, type, address) : type->basic_size + items * type->item_size;
    *out = (struct heap_object){python_type_shown(python, type), type->header_size + size,
                                (uint32_t)python_heap_word(python, address)};
    VECTOR_EACH(slot, &type->slots)
        add_at(python, address + slot->offset, slot->label);
    if (type->dictionary_offset < 0)
        add_at(python, address + align_up(size, WORD_BYTES) + type->dictionary_offset, python->dictionary_label);
    out->size += examine_kind(python, type, address, items);
    if (type->flags & PYTHON_HAS_MANAGED_DICTIONARY)
        out->size += examine_attributes(python, type, address);
    if (type->flags & PYTHON_IS_ON_HEAP)
        heap_add_reference(heap, type->address, python->class_label);
    return true;
}
