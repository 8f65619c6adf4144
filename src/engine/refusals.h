/* The sites that an engine had to leave out, to be told to the user in one line for each reason. */
#pragma once

#include "base/error.h"
#include "engine/plan.h"

struct refusal {
    const char *reason;
    struct enabled_probes probes; /* once for each site */
};

struct refusals {
    struct arena *arena;
    VECTOR_OF(struct refusal);
};

/* How many sites an engine was asked for, and which of them another might serve better. */
struct site_coverage {
    size_t sites;
    struct enabled_probes refused; /* once for each site of theirs; it lives as long as the engine */
};

void refusals_add(struct refusals *refusals, struct enabled_probe *enabled, const char *reason);
void refusals_add_instruction(struct refusals *refusals, const struct probed_instruction *instruction,
                              const char *reason);
/* Once the engine is sure to be used. It also marks the probes as incomplete. */
void refusals_report(const struct refusals *refusals, const struct warner *warner);

/* The start of the reasons that can hold for a whole program, and so are given even for what wildcards match. */
#define REFUSAL_OF_MAPPING "uprobes never fire on code that "

/* No engine may put a probe in a restartable sequence. */
#define REFUSAL_RESTARTABLE "a probe would break the restartable sequence there"
bool site_is_restartable(const struct instruction_site *site);
