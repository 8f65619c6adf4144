/* The values of constants. Both fill in the kind, value and type of `token`, and point errors at its place. */
#pragma once

#include "lang/parse/lexer.h"

MUST_CHECK struct error *literal_integer(const char *text, size_t length, struct token *token);

/* A string or a character constant. `text` starts at its quote, and `*length` becomes how much of it was read. */
MUST_CHECK struct error *literal_quoted(struct arena *arena, const char *text, struct token *token, uint32_t *length);
