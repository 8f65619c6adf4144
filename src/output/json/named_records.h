/* Names for the values that a script prints, so that JSON Lines can have them as members of objects. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct record_member {
    const char *name;
    bool is_optional; /* a negative number, or the string "-", is null */
};

/* For the printf() or printa() that has this format. In a printa(), the keys come first, and then the aggregations. */
struct named_record {
    const char *format;
    const char *type;
    struct {
        VECTOR_OF(struct record_member);
    } members;
};

struct named_records {
    VECTOR_OF(struct named_record);
};
