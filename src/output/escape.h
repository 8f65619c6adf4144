/* Bytes that are not trusted, as text that is safe to show. */
#pragma once

#include "base/text.h"

/* Passes newlines, tabs and printable UTF-8. Control characters, the marks that reorder text, and bytes that are not
 * UTF-8 become escapes such as \033. */
void escape_for_terminal(struct text *out, const void *bytes, size_t length);
/* The same, but newlines and tabs become escapes too. */
void escape_for_line(struct text *out, const void *bytes, size_t length);
/* As they would be written between `quote`s in D: all but printable ASCII is escaped. */
void escape_as_source(struct text *out, const void *bytes, size_t length, char quote);
/* As for a terminal, and then for a place between quotes in Graphviz's language. */
void escape_for_graphviz(struct text *out, const char *string);
