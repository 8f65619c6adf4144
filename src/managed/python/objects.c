#include "managed/python/objects.h"

#include "base/text.h"
#include "base/utf8.h"
#include "machine/stack_frame.h"

enum { LONGEST_TYPE_NAME = 64, LONGEST_STRING = 4096, LARGEST_TABLE = 4 << 20, MOST_KEYS = 1 << 16 };
enum { FIRST_BYTE_SURROGATE = 0xdc80, LAST_BYTE_SURROGATE = 0xdcff, LAST_CHARACTER = 0x10ffff };

bool python_spend(struct python_memory *memory, uint64_t bytes)
{
    memory->budget -= smaller(memory->budget, bytes);
    return memory->budget > 0;
}

static uint64_t integer_at(struct python_memory *memory, uint64_t address, size_t size)
{
    return memory->cache ? page_cache_integer(memory->cache, address, size)
                         : snapshot_integer(memory->snapshot, address, size);
}

uint64_t python_word(struct python_memory *memory, uint64_t address)
{
    return python_spend(memory, WORD_BYTES) ? integer_at(memory, address, WORD_BYTES) : 0;
}

uint32_t python_int(struct python_memory *memory, uint64_t address)
{
    return integer_at(memory, address, sizeof(uint32_t));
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
    uint64_t data = object + python_string_data(memory->layout, state);
    if (!python_spend(memory, size) || !(memory->cache ? page_cache_read(memory->cache, data, bytes, size)
                                                       : snapshot_read(memory->snapshot, data, bytes, size)))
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

struct python_entries python_entries_of(struct python_memory *memory, uint64_t keys, uint64_t values)
{
    uint64_t index_bits = integer_at(memory, keys + PYTHON_KEYS_INDEX_BITS, 1);
    uint64_t hash_size = integer_at(memory, keys + PYTHON_KEYS_KIND, 1) ? 0 : WORD_BYTES;
    uint64_t first = keys + PYTHON_KEYS_INDICES + (UINT64_C(1) << index_bits % 32) + hash_size;
    uint64_t step = hash_size + 2L * WORD_BYTES;
    uint64_t count = python_word(memory, keys + PYTHON_KEYS_COUNT);
    if (!values)
        return (struct python_entries){count, first, step, first + WORD_BYTES, step};
    /* From 3.13 the values start with their capacity, and another instance may have added keys beyond it. */
    if (memory->layout->values_items)
        count = smaller(count, integer_at(memory, values, 1));
    return (struct python_entries){count, first, step, values + memory->layout->values_items, WORD_BYTES};
}

struct python_entries python_entries_of_dictionary(struct python_memory *memory, uint64_t dictionary)
{
    if (!python_is_a(memory, dictionary, "dict"))
        return (struct python_entries){0};
    return python_entries_of(memory, python_word(memory, dictionary + PYTHON_DICT_KEYS),
                             python_word(memory, dictionary + PYTHON_DICT_VALUES));
}

struct python_attributes python_attributes_of(struct python_memory *memory, uint64_t object, uint64_t flags,
                                              uint64_t basic_size)
{
    if (!(flags & PYTHON_HAS_MANAGED_DICTIONARY))
        return (struct python_attributes){0};
    uint64_t dictionary = python_word(memory, object - PYTHON_DICTIONARY_BEFORE);
    if (memory->layout->minor == 11)
        return (struct python_attributes){python_word(memory, object - PYTHON_VALUES_BEFORE_IN_3_11), dictionary};
    if (memory->layout->minor == 12 && dictionary & 1)
        return (struct python_attributes){dictionary + 1};
    bool is_inline = memory->layout->minor > 12 && !dictionary && flags & PYTHON_HAS_INLINE_VALUES &&
                     integer_at(memory, object + basic_size + PYTHON_VALUES_ARE_VALID, 1);
    return (struct python_attributes){is_inline ? object + basic_size : 0, dictionary};
}

uint64_t python_value_named(struct python_memory *memory, struct python_entries entries, const char *name)
{
    for (uint64_t index = 0; index < smaller(entries.count, MOST_KEYS) && memory->budget; index++) {
        uint64_t key = python_word(memory, entries.keys + index * entries.key_step);
        if (python_word(memory, key + PYTHON_OBJECT_SIZE) == strlen(name) &&
            string_equals(python_string(memory, key) ?: "", name))
            return python_word(memory, entries.values + index * entries.value_step);
    }
    return 0;
}

uint64_t python_attribute(struct python_memory *memory, uint64_t object, const char *name)
{
    uint64_t type = python_word(memory, object + PYTHON_OBJECT_TYPE);
    struct python_attributes attributes =
        python_attributes_of(memory, object, python_word(memory, type + PYTHON_TYPE_FLAGS),
                             python_word(memory, type + PYTHON_TYPE_BASIC_SIZE));
    struct python_entries entries =
        attributes.values
            ? python_entries_of(memory, python_word(memory, type + memory->layout->type_shared_keys), attributes.values)
            : python_entries_of_dictionary(memory, attributes.dictionary);
    return python_value_named(memory, entries, name);
}

uint64_t python_item(struct python_memory *memory, uint64_t dictionary, const char *key)
{
    return python_value_named(memory, python_entries_of_dictionary(memory, dictionary), key);
}

const char *python_key_of(struct python_memory *memory, uint64_t dictionary, uint64_t value)
{
    struct python_entries entries = python_entries_of_dictionary(memory, dictionary);
    for (uint64_t index = 0; index < smaller(entries.count, MOST_KEYS) && memory->budget; index++)
        if (python_word(memory, entries.values + index * entries.value_step) == value)
            return python_string(memory, python_word(memory, entries.keys + index * entries.key_step));
    return NULL;
}
