/* A growing string of bytes on the heap. A zeroed `struct text` is empty. */
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdbool.h>

struct text {
    char *bytes; /* NULL, or followed by a NUL */
    size_t length;
    size_t capacity;
};

void text_append(struct text *text, const void *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_repeat(struct text *text, char character, size_t count);
PRINTF_LIKE(2, 3) void text_format(struct text *text, const char *format, ...);
PRINTF_LIKE(2, 0) void text_format_list(struct text *text, const char *format, va_list arguments);
/* Shortens the text to `length`, which is at most its length now. */
void text_truncate(struct text *text, size_t length);

/* The contents, valid until the next change. */
__attribute__((returns_nonnull)) const char *text_string(const struct text *text);
/* The contents, for the caller to free(). Leaves `text` empty. */
__attribute__((returns_nonnull)) char *text_take(struct text *text);
void text_free(struct text *text);

bool string_equals(const char *first, const char *second);
bool string_starts_with(const char *string, const char *prefix);
bool string_ends_with(const char *string, const char *suffix);
