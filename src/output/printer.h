/* A buffer of output text, with the options and the namer for formatting it. Renderers only append to it; its owner
 * writes it out, in large batches. */
#pragma once

#include "base/text.h"
#include "consume/address_names.h"
#include "lang/options.h"

struct printer {
    struct text text;
    const struct options *options;
    struct namer namer;
    bool reaches_terminal; /* then traced text is made harmless */
    bool keeps_lines;      /* then too, and its newlines and tabs are escaped as well */
};

/* Pads what was appended since `start` with spaces, to a width. A negative width pads on the right, as in printf(). */
void printer_align(struct printer *printer, size_t start, int width);

/* Enough for 64 bits in octal. */
enum { MOST_DIGITS = 22 };

/* Writes digits that end just before `end`, and returns the first. `letter` is o, x, X, or any other for decimal. */
char *digits_of(uint64_t number, char letter, char *end);
void printer_add_decimal(struct printer *printer, uint64_t number, bool is_signed, int width);

/* For all that comes from a traced process or its files. */
void printer_add_untrusted(struct printer *printer, const void *bytes, size_t length);
void printer_add_name(struct printer *printer, const char *untrusted, int width);
