/* Finds out which features work here, by trying each at most once. */
#pragma once

#include "base/table.h"
#include "tools/doctor/features.h"

enum outcome { OUTCOME_WORKS, OUTCOME_FAILS, OUTCOME_UNTRIED };

struct finding {
    const struct feature *feature;
    enum outcome outcome;
    const char *reason; /* or NULL if it works */
};

/* Start from a zeroed one, and free the arena at the end. */
struct doctor {
    bool allows_side_effects; /* so that features which have one are tried too */
    struct table findings;
    struct arena arena;
};

/* Tries the feature, and first what it builds on. Fails only on SIGINT or SIGTERM. */
MUST_CHECK struct error *doctor_try(struct doctor *doctor, const struct feature *feature, const struct finding **out);
