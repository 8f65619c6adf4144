/* The sites at which a process tells its probes, or the tracer, what it is about to do: see enum rt_watch. */
#pragma once

#include "engine/process/patch/patch_plan.h"

enum watched {
    WATCHED_SANDBOX = 1 << 0, /* and its limits, its threads and who shares its memory */
    WATCHED_MAPPINGS = 1 << 1,
    WATCHED_LOADER = 1 << 2,
    WATCHED_CHILDREN = 1 << 3,
    WATCHED_LEAVING = 1 << 4,
    WATCHED_NAMES = 1 << 5, /* of its threads */
    WATCHED_IDS = 1 << 6,
    WATCHED_OPENERS = 1 << 7,      /* in a module whose system calls that open files cannot be watched */
    WATCHED_NOT_IDENTITY = 1 << 8, /* only ever found: names or ids could change unseen */
};

/* As patch_plan_expect(). Doing this for all modules first lets their maps be made side by side. */
void watches_expect(struct patch_plan *patch_plan, const struct module *module, unsigned kinds);

/* Adds the sites that the module has. `kinds` is of enum watched, and so is what is added to `*found`. Fails if a
 * system call or the loader cannot be watched: no probe in the process may then rely on anything. */
MUST_CHECK struct error *watches_add(struct patch_plan *patch_plan, const struct module *module, unsigned kinds,
                                     unsigned *found);
