#include "managed/node/objects.h"

#include "base/utf8.h"
#include "machine/stack_frame.h"

enum { LARGEST_TABLE = 16 << 20, DEEPEST_STRING = 256 };

/* The bits of a string's type. */
enum { FIRST_OTHER_TYPE = 128, FORM_MASK = 7, ONE_BYTE = 8, UNCACHED = 16 };
enum { SEQUENTIAL, CONCATENATED, EXTERNAL, SLICED, THIN = 5 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, FIRST_PAIRED = 0x10000 };

bool v8_spend(struct v8_memory *memory, uint64_t bytes)
{
    memory->budget -= smaller(memory->budget, bytes);
    return memory->budget > 0;
}

uint64_t v8_integer(struct v8_memory *memory, uint64_t address, size_t size)
{
    return v8_spend(memory, WORD_BYTES) ? snapshot_integer(memory->snapshot, address, size) : 0;
}

uint64_t v8_field(struct v8_memory *memory, uint64_t object, uint64_t offset)
{
    return v8_is_object(object) ? v8_integer(memory, object - 1 + offset, WORD_BYTES) : 0;
}

int32_t v8_small(struct v8_memory *memory, uint64_t object, uint64_t offset)
{
    return (int32_t)(v8_field(memory, object, offset) >> 32);
}

/* While the collector is moving an object, its first word says where to. The rest of it stays as it was. */
uint64_t v8_type(struct v8_memory *memory, uint64_t object)
{
    uint64_t map = v8_field(memory, object, 0);
    if (map && !v8_is_object(map))
        map = v8_field(memory, map + 1, 0);
    uint64_t word = v8_field(memory, map, WORD_BYTES);
    return word ? (uint16_t)(word >> 8 * (V8_MAP_TYPE - WORD_BYTES)) : V8_NO_TYPE;
}

uint64_t v8_item(struct v8_memory *memory, uint64_t array, uint64_t index)
{
    if (index >= (uint32_t)v8_small(memory, array, V8_ARRAY_LENGTH))
        return 0;
    return v8_field(memory, array, V8_ARRAY_DATA + WORD_BYTES * index) & ~(uint64_t)V8_WEAK;
}

struct cursor v8_bytes(struct v8_memory *memory, uint64_t array)
{
    uint64_t size = (uint32_t)v8_small(memory, array, V8_ARRAY_LENGTH);
    if (!size || size > LARGEST_TABLE || v8_type(memory, array) == memory->layout->told.oddball_type ||
        !v8_spend(memory, size))
        return (struct cursor){0};
    uint8_t *bytes = ARENA_ARRAY(&memory->snapshot->arena, uint8_t, size);
    return cursor_over(bytes, snapshot_read(memory->snapshot, array - 1 + V8_ARRAY_DATA, bytes, size) ? size : 0);
}

bool v8_is_string(struct v8_memory *memory, uint64_t object)
{
    return v8_type(memory, object) < FIRST_OTHER_TYPE;
}

uint32_t v8_string_length(struct v8_memory *memory, uint64_t string)
{
    return v8_is_string(memory, string) ? v8_integer(memory, string - 1 + STRING_LENGTH, sizeof(uint32_t)) : 0;
}

static bool read_characters(struct v8_memory *memory, uint64_t address, uint64_t width, uint64_t count, uint16_t *out)
{
    if (!v8_spend(memory, count) || !snapshot_read(memory->snapshot, address, out, width * count))
        return false;
    for (uint64_t index = width == 1 ? count : 0; index-- > 0;)
        out[index] = ((const uint8_t *)out)[index];
    return true;
}

/* An external string may not say where its characters are. Node's own objects for them have that after their table of
 * methods, and then the length. */
static uint64_t find_characters(struct v8_memory *memory, uint64_t string, uint64_t type)
{
    if ((type & FORM_MASK) == SEQUENTIAL)
        return string - 1 + STRING_FIRST;
    if (!(type & UNCACHED))
        return v8_field(memory, string, STRING_SECOND);
    uint64_t resource = v8_field(memory, string, STRING_FIRST);
    bool is_nodes = v8_integer(memory, resource + 2L * WORD_BYTES, WORD_BYTES) == v8_string_length(memory, string);
    return is_nodes ? v8_integer(memory, resource + WORD_BYTES, WORD_BYTES) : 0;
}

/* Reads from `start` to the end of the flat string in which that lies, at most. Returns how many, or 0. */
static uint64_t read_piece(struct v8_memory *memory, uint64_t string, uint64_t start, uint64_t count, uint16_t *out)
{
    for (unsigned depth = 0; depth < DEEPEST_STRING; depth++) {
        uint64_t type = v8_type(memory, string);
        uint64_t form = type & FORM_MASK;
        uint64_t length = v8_string_length(memory, string);
        if (start >= length)
            return 0;
        count = smaller(count, length - start);
        if (form == SEQUENTIAL || form == EXTERNAL) {
            uint64_t width = type & ONE_BYTE ? 1 : 2;
            uint64_t address = find_characters(memory, string, type);
            return address && read_characters(memory, address + width * start, width, count, out) ? count : 0;
        }
        uint64_t next = v8_field(memory, string, STRING_FIRST);
        if (form == SLICED) {
            start += (uint32_t)v8_small(memory, string, STRING_SECOND);
        } else if (form == CONCATENATED && start >= v8_string_length(memory, next)) {
            start -= v8_string_length(memory, next);
            next = v8_field(memory, string, STRING_SECOND);
        }
        string = next;
    }
    return 0;
}

bool v8_string_read(struct v8_memory *memory, uint64_t string, uint64_t start, uint64_t count, uint16_t *out)
{
    for (uint64_t done = 0; done < count;) {
        uint64_t piece = read_piece(memory, string, start + done, count - done, out + done);
        if (!piece)
            return false;
        done += piece;
    }
    return true;
}

const char *v8_string(struct v8_memory *memory, uint64_t string, size_t limit)
{
    uint64_t count = smaller(v8_string_length(memory, string), limit);
    SCOPED(memory_release) uint16_t *units = memory_allocate(count + 1, sizeof *units);
    if (!v8_is_string(memory, string) || !v8_string_read(memory, string, 0, count, units))
        return NULL;
    SCOPED(text_free) struct text text = {0};
    for (uint64_t index = 0; index < count; index++) {
        uint32_t character = units[index];
        if ((character ^ HIGH_SURROGATE) >> SURROGATE_BITS == 0 &&
            (units[index + 1] ^ LOW_SURROGATE) >> SURROGATE_BITS == 0)
            character =
                FIRST_PAIRED + ((character ^ HIGH_SURROGATE) << SURROGATE_BITS | (units[++index] ^ LOW_SURROGATE));
        utf8_encode(&text, character);
    }
    return arena_string(&memory->snapshot->arena, text_string(&text));
}
