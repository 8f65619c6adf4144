/* The sites that an engine had to leave out, to be told to the user in one line for each reason. */
#pragma once

#include "base/error.h"
#include "providers/probe.h"

struct refusal {
    const char *reason;
    struct probes probes;
};

struct refusals {
    struct arena *arena;
    VECTOR_OF(struct refusal);
};

void refusals_add(struct refusals *refusals, const struct probe *probe, const char *reason);
void refusals_report(const struct refusals *refusals, const struct warner *warner);
