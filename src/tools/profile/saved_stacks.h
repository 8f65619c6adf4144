/* A profile that is being read from a file, as the readers of all the formats build it. */
#pragma once

#include "base/error.h"
#include "consume/calls/profile.h"

enum { LARGEST_SAVED_PROFILE = 256 << 20, MOST_SAVED_PATHS = 1 << 23 };

/* A zeroed one is empty. */
struct saved_profile {
    struct profile profile; /* not finished */
    const char *unit;       /* or NULL if the format does not say */
    uint64_t total, losses;
};

/* Process ids differ between runs, so they are left out of labels. */
const struct routine *saved_routine(struct saved_profile *saved, const char *module, const char *name);
/* `*path` becomes its child. */
MUST_CHECK struct error *saved_step(struct saved_profile *saved, struct path **path, const struct routine *routine);
MUST_CHECK struct error *saved_weigh(struct saved_profile *saved, struct path *path, uint64_t weight);
