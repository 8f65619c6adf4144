#include "managed/python/objects.h"

#include "base/text.h"
#include "base/utf8.h"
#include "machine/stack_frame.h"

enum { LONGEST_TYPE_NAME = 64, LONGEST_STRING = 4096, LARGEST_TABLE = 4 << 20, MOST_KEYS = 1 << 16 };
enum { HAS_INLINE_VALUES = 1 << 2, HAS_MANAGED_DICTIONARY = 1 << 4 }; /* flags of a type */
enum { DICTIONARY_BEFORE = 24, VALUES_BEFORE_IN_3_11 = 32 };
enum { FIRST_BYTE_SURROGATE = 0xdc80, LAST_BYTE_SURROGATE = 0xdcff, LAST_CHARACTER = 0x10ffff };

bool python_spend(struct python_memory *memory, uint64_t bytes)
{
    memory->budget -= smaller(memory->budget, bytes);
    return memory->budget > 0;
}

uint64_t python_word(struct python_memory *memory, uint64_t address)
{
    return python_spend(memory, WORD_BYTES) ? snapshot_integer(memory->snapshot, address, WORD_BYTES) : 0;
}

uint32_t python_int(struct python_memory *memory, uint64_t address)
{
    return snapshot_integer(memory->snapshot, address, sizeof(uint32_t));
}

uint64_t python_reference(struct python_memory *memory, uint64_t address)
{
    uint64_t word = python_word(memory, address);
    return (word & PYTHON_TAG_BITS) == PYTHON_TAG_BITS ? 0 : word & ~(uint64_t)PYTHON_TAG_BITS;
}

bool python_is_a(struct python_memory *memory, uint64_t object, const char *type)
{
    uint64_t address = object ? python_word(memory, object + PYTHON_OBJECT_TYPE) : 0;
    if (!address)
        return false;
    void **name = table_slot(&memory->type_names, &memory->snapshot->arena, &address, sizeof address);
    if (!*name) {
        uint64_t text = python_word(memory, address + PYTHON_TYPE_NAME);
        *name = (void *)(snapshot_string(memory->snapshot, text, LONGEST_TYPE_NAME) ?: "");
    }
    return string_equals(*name, type);
}

const char *python_decode(struct arena *arena, struct cursor characters, uint64_t width)
{
    if (width != 1 && width != 2 && width != 4)
        return NULL;
    SCOPED(text_free) struct text text = {0};
    while (characters.left >= width) {
        uint64_t character = cursor_integer(&characters, width);
        /* That is how Python keeps the bytes of a file's name that are no text. */
        if (character >= FIRST_BYTE_SURROGATE && character <= LAST_BYTE_SURROGATE)
            text_append(&text, &(uint8_t){(uint8_t)character}, 1);
        else
            utf8_encode(&text, smaller(character, LAST_CHARACTER));
    }
    return arena_string(arena, text_string(&text));
}

const char *python_string(struct python_memory *memory, uint64_t object)
{
    if (!python_is_a(memory, object, "str"))
        return NULL;
    uint32_t state = python_int(memory, object + PYTHON_STRING_STATE);
    uint64_t width = python_string_width(state);
    uint8_t bytes[LONGEST_STRING * sizeof(uint32_t)];
    uint64_t size =
        smaller(smaller(python_word(memory, object + PYTHON_OBJECT_SIZE), LONGEST_STRING) * width, sizeof bytes);
    if (!python_spend(memory, size) ||
        !snapshot_read(memory->snapshot, object + python_string_data(memory->layout, state), bytes, size))
        return NULL;
    return python_decode(&memory->snapshot->arena, cursor_over(bytes, size), width);
}

struct cursor python_bytes(struct python_memory *memory, uint64_t object)
{
    uint64_t size = python_is_a(memory, object, "bytes") ? python_word(memory, object + PYTHON_OBJECT_SIZE) : 0;
    if (!size || size > LARGEST_TABLE || !python_spend(memory, size))
        return (struct cursor){0};
    uint8_t *bytes = ARENA_ARRAY(&memory->snapshot->arena, uint8_t, size);
    return cursor_over(bytes, snapshot_read(memory->snapshot, object + PYTHON_BYTES_DATA, bytes, size) ? size : 0);
}

bool python_file_is_library(const char *file)
{
    return string_starts_with(file, "<frozen ") ||
           ((strstr(file, "/lib/python3.") || strstr(file, "/lib64/python3.")) && !strstr(file, "-packages/"));
}

/* The nth key is at `keys` + n * `key_step`, and so are the values. */
struct entries {
    uint64_t count, keys, key_step, values, value_step;
};

/* With `values`, the keys are shared by the instances of a class. */
static struct entries entries_of(struct python_memory *memory, uint64_t keys, uint64_t values)
{
    uint64_t index_bits = snapshot_integer(memory->snapshot, keys + PYTHON_KEYS_INDEX_BITS, 1);
    uint64_t hash_size = snapshot_integer(memory->snapshot, keys + PYTHON_KEYS_KIND, 1) ? 0 : WORD_BYTES;
    uint64_t first = keys + PYTHON_KEYS_INDICES + (UINT64_C(1) << index_bits % 32) + hash_size;
    uint64_t step = hash_size + 2L * WORD_BYTES;
    uint64_t count = smaller(python_word(memory, keys + PYTHON_KEYS_COUNT), MOST_KEYS);
    if (!values)
        return (struct entries){count, first, step, first + WORD_BYTES, step};
    /* From 3.13 the values start with their capacity, and another instance may have added keys beyond it. */
    if (memory->layout->values_items)
        count = smaller(count, snapshot_integer(memory->snapshot, values, 1));
    return (struct entries){count, first, step, values + memory->layout->values_items, WORD_BYTES};
}

static struct entries entries_of_dictionary(struct python_memory *memory, uint64_t dictionary)
{
    if (!python_is_a(memory, dictionary, "dict"))
        return (struct entries){0};
    return entries_of(memory, python_word(memory, dictionary + PYTHON_DICT_KEYS),
                      python_word(memory, dictionary + PYTHON_DICT_VALUES));
}

/* An instance has only an array of values, until its dictionary is asked for. */
static struct entries entries_of_instance(struct python_memory *memory, uint64_t object)
{
    uint64_t type = python_word(memory, object + PYTHON_OBJECT_TYPE);
    uint64_t flags = python_word(memory, type + PYTHON_TYPE_FLAGS);
    if (!(flags & HAS_MANAGED_DICTIONARY))
        return (struct entries){0};
    uint64_t dictionary = python_word(memory, object - DICTIONARY_BEFORE);
    uint64_t values = 0;
    if (memory->layout->minor == 11)
        values = python_word(memory, object - VALUES_BEFORE_IN_3_11);
    else if (memory->layout->minor == 12)
        values = dictionary & 1 ? dictionary + 1 : 0;
    else if (!dictionary && flags & HAS_INLINE_VALUES)
        values = object + python_word(memory, type + PYTHON_TYPE_BASIC_SIZE);
    return values ? entries_of(memory, python_word(memory, type + memory->layout->type_shared_keys), values)
                  : entries_of_dictionary(memory, dictionary);
}

uint64_t python_attribute(struct python_memory *memory, uint64_t object, const char *name)
{
    struct entries entries = entries_of_instance(memory, object);
    for (uint64_t index = 0; index < entries.count && memory->budget; index++) {
        uint64_t key = python_word(memory, entries.keys + index * entries.key_step);
        if (python_word(memory, key + PYTHON_OBJECT_SIZE) == strlen(name) &&
            string_equals(python_string(memory, key) ?: "", name))
            return python_word(memory, entries.values + index * entries.value_step);
    }
    return 0;
}

const char *python_key_of(struct python_memory *memory, uint64_t dictionary, uint64_t value)
{
    struct entries entries = entries_of_dictionary(memory, dictionary);
    for (uint64_t index = 0; index < entries.count && memory->budget; index++)
        if (python_word(memory, entries.values + index * entries.value_step) == value)
            return python_string(memory, python_word(memory, entries.keys + index * entries.key_step));
    return NULL;
}
