/* A census as a report for people, safe to show on a terminal. `most_types` is 0 for all. */
#pragma once

#include "base/text.h"
#include "tools/heap/census.h"

void census_text(const struct census *census, const char *subject, size_t most_types, struct text *out);
/* Of growth, or of one with a problem. */
void census_growth_text(const struct census *growth, const char *subject, size_t most_types, struct text *out);
