/* Bytes that are not trusted, as text that is safe to show. */
#pragma once

#include "base/text.h"

/* The length of the valid UTF-8 character at the start of `length` bytes, or 0. `length` is not 0. */
size_t utf8_decode(const uint8_t *bytes, size_t length, uint32_t *character);
/* Appends U+FFFD for a number that is no character. */
void utf8_encode(struct text *out, uint32_t character);

/* Passes newlines, tabs and printable UTF-8. Control characters, the marks that reorder text, and bytes that are not
 * UTF-8 become escapes such as \033. */
void escape_for_terminal(struct text *out, const void *bytes, size_t length);
/* As they would be written between `quote`s in D: all but printable ASCII is escaped. */
void escape_as_source(struct text *out, const void *bytes, size_t length, char quote);
