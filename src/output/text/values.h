/* Single values in DTrace's default layouts. */
#pragma once

#include "output/printer.h"

/* What trace() shows. */
void render_trace(struct printer *printer, const struct value *value);
/* A key of an aggregation that is printed without a format. */
void render_key(struct printer *printer, const struct value *value);
/* The same with no margin or padding. A stack is its frames, on one line. */
void render_bare_key(struct printer *printer, const struct value *value);

/* A table of hexadecimal bytes and characters, on lines of its own. Nothing for no bytes. */
void render_memory(struct printer *printer, const uint8_t *bytes, size_t length);

/* The characters of a string or a character array, or the name of a symbol: at most `most` bytes of them. */
void render_text(struct printer *printer, const struct value *value, size_t most);
void render_address(struct printer *printer, pid_t process, uint64_t address);
/* A newline, then a line for each frame: `indent` spaces, and its name aligned to `width`. */
void render_stack(struct printer *printer, const struct value *stack, size_t indent, int width);

/* The bytes of a float, a double or a long double. */
long double float_from_bytes(const uint8_t *bytes, size_t size);
bool value_is_float(const struct value *value);
/* With as many digits as it takes to tell it from any other. */
void float_format(const struct value *value, struct text *out);
