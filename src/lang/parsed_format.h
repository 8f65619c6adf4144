/* A format string, parsed: what lang/format.c makes and output/text/printf.c reads. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

/* For widths and precisions. Those that come from traced data are cut to it. */
enum { CONVERSION_WIDTH_LIMIT = 1 << 16 };

enum conversion_kind {
    CONVERSION_NONE, /* the text at the end of a format */
    CONVERSION_INTEGER,
    CONVERSION_CHARACTER,
    CONVERSION_STRING,
    CONVERSION_WIDE_STRING,
    CONVERSION_FLOAT,
    CONVERSION_TIME,
    CONVERSION_PORT,
    CONVERSION_ADDRESS,
    CONVERSION_STACK,
};

struct conversion {
    const char *text; /* what is printed before it */
    size_t text_length;
    const char *spelling; /* as the script wrote it */
    enum conversion_kind kind;
    char letter;
    unsigned size; /* the bytes that a prefix such as h or ll stands for; 0 without one */
    bool left, zeroes, plus, space, alternate, grouped;
    bool takes_aggregate;              /* the @ flag */
    bool takes_width, takes_precision; /* from arguments */
    int width;
    int precision; /* -1 if there is none */
};

struct format {
    const char *function;
    const char *text; /* the whole of it */
    VECTOR_OF(struct conversion);
};
