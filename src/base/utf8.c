#include "base/utf8.h"

#include "base/cursor.h"

static bool is_character(uint32_t number)
{
    return number <= 0x10ffff && (number < 0xd800 || number > 0xdfff);
}

static size_t encoded_length(uint32_t character)
{
    return 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
}

size_t utf8_decode(const uint8_t *bytes, size_t length, uint32_t *character)
{
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = __builtin_clz(~((uint32_t)bytes[0] << 24));
    if (size < 2 || size > 4 || size > length)
        return 0;
    *character &= 0x7fU >> size;
    for (size_t index = 1; index < size; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[index] & 0x3f);
    }
    return is_character(*character) && encoded_length(*character) == size ? size : 0;
}

void utf8_encode(struct text *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (!is_character(character))
        character = 0xfffd;
    uint8_t bytes[4];
    size_t size = encoded_length(character);
    for (size_t index = size - 1; index > 0; index--, character >>= 6)
        bytes[index] = 0x80 | (character & 0x3f);
    bytes[0] = leads[size] | character;
    text_append(out, bytes, size);
}

void utf8_from_units(struct text *out, const void *bytes, size_t length, size_t width)
{
    enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, FIRST_PAIRED = 0x10000 };
    for (struct cursor units = cursor_over(bytes, length); units.left >= width;) {
        uint32_t character = cursor_integer(&units, width);
        struct cursor rest = units;
        uint32_t low = cursor_integer(&rest, width) - LOW_SURROGATE;
        if (width == 2 && ((character - HIGH_SURROGATE) | low) >> SURROGATE_BITS == 0) {
            character = FIRST_PAIRED + ((character - HIGH_SURROGATE) << SURROGATE_BITS | low);
            units = rest;
        }
        utf8_encode(out, character);
    }
}
