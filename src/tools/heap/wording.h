/* Figures and names as the reports of heaps write them. */
#pragma once

#include "output/pictures/labels.h"

/* 1,234,567. With `has_sign`, one that is not negative starts with a plus. */
struct amount heap_number(int64_t number, bool has_sign);
/* Rounded, but 0% and 100% only if that is exact. */
struct amount heap_percent(uint64_t part, uint64_t whole);
/* Appends a line. What the arguments hold cannot start another, or drive a terminal. */
PRINTF_LIKE(2, 3) void heap_add_line(struct text *out, const char *format, ...);
/* A line for each. */
void heap_add_gaps(struct text *out, const struct strings *gaps);

static inline const char *heap_plural(int64_t count)
{
    return count == 1 || count == -1 ? "" : "s";
}
