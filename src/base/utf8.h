/* UTF-8, one character at a time. */
#pragma once

#include "base/text.h"

/* The length of the valid UTF-8 character at the start of `length` bytes, or 0. `length` is not 0. */
size_t utf8_decode(const uint8_t *bytes, size_t length, uint32_t *character);
/* Appends Latin-1, UTF-16 or UTF-32, whose units have `width` bytes. */
void utf8_from_units(struct text *out, const void *bytes, size_t length, size_t width);
/* Appends U+FFFD for a number that is no character. */
void utf8_encode(struct text *out, uint32_t character);
