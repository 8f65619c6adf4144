/* This engine does not probe the libraries that a process loads once tracing has begun. It says what it leaves out. */
#pragma once

#include "base/table.h"
#include "engine/engine.h"

/* A zeroed one is empty. */
struct late_modules {
    struct {
        VECTOR_OF(struct process *);
    } processes;
    struct table seen; /* modules */
};

/* Notes the processes in which the probes of kind SITE_AWAITED may come to match, and the modules that those have now.
 * Returns the other probes. */
struct enabled_probes late_modules_start(struct late_modules *late, const struct engine_setup *setup,
                                         struct arena *arena);
void late_modules_review(struct late_modules *late, const struct late_matcher *matcher, const struct warner *warner,
                         struct arena *arena);
