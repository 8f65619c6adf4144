#include "render/escape.h"

#include <string.h>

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

static void add_escape(struct text *out, uint8_t byte)
{
    if (byte >= '\a' && byte <= '\r')
        text_format(out, "\\%c", "abtnvfr"[byte - '\a']);
    else
        text_format(out, "\\%03o", byte);
}

static bool is_harmless(uint32_t character)
{
    if (character < 0xa0)
        return (character >= ' ' && character <= '~') || character == '\n' || character == '\t';
    bool reorders = (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return !reorders;
}

void escape_for_terminal(struct text *out, const void *bytes, size_t length)
{
    const uint8_t *all = bytes;
    size_t copied = 0;
    for (size_t next = 0; next < length;) {
        uint32_t character = 0;
        size_t size = utf8_decode(all + next, length - next, &character);
        if (size && is_harmless(character)) {
            next += size;
            continue;
        }
        text_append(out, all + copied, next - copied);
        add_escape(out, all[next]);
        copied = ++next;
    }
    text_append(out, all + copied, length - copied);
}

void escape_as_source(struct text *out, const void *bytes, size_t length, char quote)
{
    for (const uint8_t *byte = bytes; length--; byte++) {
        if (*byte == (uint8_t)quote || *byte == '\\')
            text_add(out, "\\");
        if (*byte >= ' ' && *byte <= '~')
            text_append(out, byte, 1);
        else if (*byte == 0)
            text_add(out, "\\0");
        else
            add_escape(out, *byte);
    }
}
