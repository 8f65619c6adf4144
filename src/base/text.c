#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `extra` more bytes and a NUL, and returns where they go. */
static char *make_room(struct text *text, size_t extra)
{
    if (extra > SIZE_MAX / 4 - text->length)
        memory_exhausted();
    if (!text->bytes || text->length + extra >= text->capacity) {
        text->capacity = larger(2 * (text->length + extra), 64);
        text->bytes = memory_resize(text->bytes, text->capacity, 1);
    }
    return text->bytes + text->length;
}

static void advance(struct text *text, size_t length)
{
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_append(struct text *text, const void *bytes, size_t length)
{
    char *end = make_room(text, length);
    if (length)
        memcpy(end, bytes, length);
    advance(text, length);
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_repeat(struct text *text, char character, size_t count)
{
    memset(make_room(text, count), character, count);
    advance(text, count);
}

void text_format_list(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = make_room(text, 0);
    size_t room = text->capacity - text->length;
    int length = vsnprintf(end, room, format, arguments);
    if (length > 0 && (size_t)length >= room)
        length = vsnprintf(make_room(text, length), (size_t)length + 1, format, again);
    va_end(again);
    advance(text, length > 0 ? length : 0);
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, format, arguments);
    va_end(arguments);
}

void text_truncate(struct text *text, size_t length)
{
    text->length = length;
    if (text->bytes)
        text->bytes[length] = '\0';
}

const char *text_string(const struct text *text)
{
    return text->bytes ? text->bytes : "";
}

char *text_take(struct text *text)
{
    char *bytes = text->bytes ? text->bytes : memory_allocate(1, 1);
    *text = (struct text){0};
    return bytes;
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}

bool string_equals(const char *first, const char *second)
{
    return strcmp(first, second) == 0;
}

bool string_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool string_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && string_equals(string + length - suffix_length, suffix);
}
