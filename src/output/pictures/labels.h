/* Names and amounts, as the formats of a picture put them. */
#pragma once

#include "base/text.h"
#include "consume/profile.h"

/* Valid UTF-8 on one line: anything else becomes an escape such as \012, as do the characters in `reserved`. */
void wording_add_name(struct text *out, const char *untrusted, const char *reserved);
/* module`name, or the name alone if there is no module. */
void wording_add_routine(struct text *out, const struct routine *routine, const char *reserved);

struct amount {
    char text[32];
};

/* To three figures, with a unit: "12.5 ms". */
struct amount wording_duration(uint64_t nanoseconds);
/* A duration, or a plain number if the profile counts something else. */
struct amount wording_weight(const struct profile *profile, uint64_t weight);
double wording_percent(const struct profile *profile, uint64_t weight);

enum colour { COLOUR_NONE, COLOUR_DIM, COLOUR_BOLD, COLOUR_KERNEL, COLOUR_WARM, COLOUR_HOT };

/* What switches a terminal to the colour, or "" without `has_colour`. */
const char *wording_colour(bool has_colour, enum colour colour);
