/* Files that are part of the program. embed-files makes a table of them at build time. */
#pragma once

#include "base/text.h"

#include <stdlib.h>

struct embedded_file {
    const char *name; /* without its folder; NULL ends the table */
    const char *text; /* a zero follows it */
    size_t length;
};

/* The file must be in the table. */
static inline const char *embedded_text(const struct embedded_file *table, const char *name)
{
    for (; table->name; table++)
        if (string_equals(table->name, name))
            return table->text;
    abort();
}

struct packed_file {
    const char *name;  /* without its folder; NULL ends the table */
    const char *bytes; /* in gzip's format */
    size_t length;
};

/* Appends the file, which must be in the table, to `out`. */
void embedded_unpack(const struct packed_file *table, const char *name, struct text *out);
