/* Finds the name that a user probably meant. */
#pragma once

#include <stddef.h>

struct spelling {
    const char *written;
    const char *best; /* NULL until a candidate is near enough to suggest */
    size_t distance;
};

/* Start from `(struct spelling){.written = name}`, and offer every name that would have been right. */
void spelling_consider(struct spelling *spelling, const char *candidate);
