#include "output/escape.h"

#include "base/utf8.h"

#include <string.h>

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

static void escape_controls(struct text *out, const void *bytes, size_t length, bool passes_spacing)
{
    const uint8_t *all = bytes;
    size_t copied = 0;
    for (size_t next = 0; next < length;) {
        uint32_t character = 0;
        size_t size = utf8_decode(all + next, length - next, &character);
        if (size && is_harmless(character) && (passes_spacing || character >= ' ')) {
            next += size;
            continue;
        }
        text_append(out, all + copied, next - copied);
        add_escape(out, all[next]);
        copied = ++next;
    }
    text_append(out, all + copied, length - copied);
}

void escape_for_terminal(struct text *out, const void *bytes, size_t length)
{
    escape_controls(out, bytes, length, true);
}

void escape_for_line(struct text *out, const void *bytes, size_t length)
{
    escape_controls(out, bytes, length, false);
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

/* Inside quotes, Graphviz gives a meaning to backslashes and to HTML's entities. */
void escape_for_graphviz(struct text *out, const char *string)
{
    SCOPED(text_free) struct text safe = {0};
    escape_for_terminal(&safe, string, strlen(string));
    for (const char *next = text_string(&safe); *next; next++) {
        if (*next == '\n')
            text_add(out, "\\n");
        else if (*next == '&')
            text_add(out, "&amp;");
        else
            text_format(out, *next == '"' || *next == '\\' ? "\\%c" : "%c", *next);
    }
}
