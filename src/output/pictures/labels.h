/* Formats the names, durations and colours that pictures show. */
#pragma once

#include "base/text.h"
#include "consume/calls/call_log.h"
#include "consume/calls/profile.h"

/* Valid UTF-8 on one line: anything else becomes an escape such as \012, as do the characters in `reserved`. */
void label_add_name(struct text *out, const char *untrusted, const char *reserved);
/* module`name, or the name alone if there is no module. */
void label_add_routine(struct text *out, const struct routine *routine, const char *reserved);

struct amount {
    char text[48];
};

/* "thread 4711", or "thread 4711, coroutine 2". */
struct amount label_stack(const struct logged_stack *stack);
/* The same after its process, if the flow has many: "nginx (pid 4711), thread 4711". Not fit for a terminal. */
const char *label_stack_in_full(const struct logged_stack *stack, struct arena *arena);
/* To three figures, with a unit: "12.5 ms". */
struct amount label_duration(uint64_t nanoseconds);
/* A duration, or a plain number if the profile counts something else. */
struct amount label_weight(const struct profile *profile, uint64_t weight);
double label_percent(const struct profile *profile, uint64_t weight);

enum colour { COLOUR_NONE, COLOUR_DIM, COLOUR_BOLD, COLOUR_KERNEL, COLOUR_WARM, COLOUR_HOT };

/* What switches a terminal to the colour, or "" without `has_colour`. */
const char *label_colour(bool has_colour, enum colour colour);
