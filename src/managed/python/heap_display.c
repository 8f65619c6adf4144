#include "managed/python/heap_display.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/python/heap_types.h"

#include <inttypes.h>

enum { LONGEST_TEXT = 60, DIGIT_BITS = 30 };

static void add_header(struct managed_heap *heap, struct heap_layout *out, const char *name, int64_t offset,
                       enum heap_value_kind kind)
{
    VECTOR_PUSH(&heap->arena, &out->fields, (struct heap_field){name, NULL, offset, WORD_BYTES, kind, true});
}

/* What a type does not list is not thereby padding. */
static void add_fields(struct managed_heap *heap, const struct python_type *type, uint64_t start,
                       struct heap_layout *out)
{
    for (size_t index = 0; index <= type->layout.fields.count; index++) {
        const struct heap_field *field = index < type->layout.fields.count ? &type->layout.fields.items[index] : NULL;
        uint64_t next = field ? (uint64_t)field->offset : type->basic_size;
        if (next > start)
            VECTOR_PUSH(&heap->arena, &out->fields,
                        (struct heap_field){"(private)", NULL, (int64_t)start, next - start});
        if (field)
            VECTOR_PUSH(&heap->arena, &out->fields, *field);
        start = larger(start, field ? next + field->size : next);
    }
}

/* From 3.13 an instance's attributes follow it, with room to spare, and then a byte for each that keeps their order. */
static void add_inline_values(struct managed_heap *heap, const struct python_type *type, uint64_t address,
                              struct heap_layout *out)
{
    uint64_t capacity = page_cache_integer(&heap->memory, address + type->basic_size, 1);
    int64_t first = (int64_t)type->basic_size + WORD_BYTES;
    add_header(heap, out, "(count of attributes)", first - WORD_BYTES, HEAP_BYTES);
    for (size_t index = 0; index < smaller(capacity, type->attributes.count); index++)
        VECTOR_PUSH(&heap->arena, &out->fields,
                    (struct heap_field){heap->labels.items[type->attributes.items[index]], "object",
                                        first + (int64_t)index * WORD_BYTES, WORD_BYTES, HEAP_POINTER});
    VECTOR_PUSH(&heap->arena, &out->fields,
                (struct heap_field){"(order of attributes)", NULL, first + (int64_t)capacity * WORD_BYTES, capacity,
                                    .is_header = true});
    out->size += (capacity + 1) * WORD_BYTES + align_up(capacity, WORD_BYTES);
}

void python_describe(struct managed_heap *heap, uint64_t address, struct heap_layout *out)
{
    struct python_heap *python = heap->state;
    const struct python_type *type = python_type_of(python, address);
    if (!type)
        return;
    unsigned minor = python->memory.layout->minor;
    *out = (struct heap_layout){.size = type->header_size + type->basic_size, .item_size = type->item_size};
    int64_t offset = -(int64_t)type->header_size;
    if (type->header_size > (type->flags & PYTHON_IS_COLLECTED ? PYTHON_LINKS_BEFORE : 0)) {
        add_header(heap, out, minor == 11 ? "(attributes)" : "__weakref__", offset, HEAP_POINTER);
        add_header(heap, out, minor == 12 ? "(attributes)" : "__dict__", offset + WORD_BYTES, HEAP_POINTER);
    }
    if (type->flags & PYTHON_IS_COLLECTED) {
        add_header(heap, out, "_gc_next", -PYTHON_LINKS_BEFORE, HEAP_POINTER);
        add_header(heap, out, "_gc_prev", -WORD_BYTES, HEAP_POINTER);
    }
    add_header(heap, out, "ob_refcnt", 0, HEAP_UNSIGNED);
    add_header(heap, out, "ob_type", PYTHON_OBJECT_TYPE, HEAP_POINTER);
    bool has_size = type->kind == PYTHON_LIST || type->kind == PYTHON_TUPLE || type->kind == PYTHON_BYTES;
    if (has_size)
        add_header(heap, out, "ob_size", PYTHON_OBJECT_SIZE, HEAP_SIGNED);
    add_fields(heap, type, PYTHON_OBJECT_SIZE + (has_size ? WORD_BYTES : 0), out);
    if (minor > 12 && type->flags & PYTHON_HAS_INLINE_VALUES)
        add_inline_values(heap, type, address, out);
}

/* From 3.12 the count of digits is shifted, and has the sign in its lowest bits. */
static const char *summarize_integer(struct python_heap *python, struct python_type *type, uint64_t address)
{
    uint64_t count = python_heap_word(python, address + PYTHON_OBJECT_SIZE);
    bool is_tagged = python->memory.layout->minor > 11;
    bool is_negative = is_tagged ? (count & 3) == 2 : count > INT64_MAX;
    count = is_tagged ? count >> 3 : is_negative ? -count : count;
    if (count > 2)
        return NULL;
    uint64_t value = 0;
    while (count--)
        value = value << DIGIT_BITS | python_int(&python->memory, address + PYTHON_DIGITS + count * sizeof(uint32_t));
    if (string_equals(python_type_shown(python, type)->name, "bool"))
        return value ? "True" : "False";
    return arena_format(&python->heap->arena, "%s%" PRIu64, is_negative ? "-" : "", value);
}

static const char *summarize_string(struct python_heap *python, uint64_t address)
{
    const char *text = python_string(&python->memory, address);
    size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return text ? arena_format(&python->heap->arena, "'%.*s%s'", (int)length, text, text[length] ? "..." : "") : NULL;
}

const char *python_summarize(struct managed_heap *heap, uint64_t address)
{
    struct python_heap *python = heap->state;
    struct python_type *type = python_type_of(python, address);
    if (!type)
        return NULL;
    uint64_t word =
        python_heap_word(python, address + (type->kind == PYTHON_SET ? PYTHON_SET_USED : PYTHON_OBJECT_SIZE));
    double number = 0;
    switch (type->kind) {
    case PYTHON_INT:
        return summarize_integer(python, type, address);
    case PYTHON_STR:
        return summarize_string(python, address);
    case PYTHON_FLOAT:
        memcpy(&number, &word, sizeof number);
        return arena_format(&heap->arena, "%.16g", number);
    case PYTHON_TYPE:
        type = python_type_at(python, address);
        return type ? python_type_shown(python, type)->name : NULL;
    case PYTHON_MODULE:
        return python_string(&python->memory, python_heap_word(python, address + PYTHON_MODULE_NAME));
    case PYTHON_DICT:
    case PYTHON_LIST:
    case PYTHON_TUPLE:
    case PYTHON_SET:
    case PYTHON_DEQUE:
    case PYTHON_BYTES:
    case PYTHON_BYTE_ARRAY:
        return arena_format(&heap->arena, "of length %" PRIu64, word);
    default:
        if (python_is_a(&python->memory, address, "function"))
            return python_string(&python->memory, python_heap_word(python, address + PYTHON_FUNCTION_NAME));
        return python_is_a(&python->memory, address, "NoneType") ? "None" : NULL;
    }
}
