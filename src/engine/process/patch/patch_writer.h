/* Writes patches into a stopped process, a share at a time. */
#pragma once

#include "engine/process/patch/trampolines.h"
#include "target/ptrace/inject.h"

/* Some windows of a module that follow one another in its list, and their patches. */
struct patch_share {
    size_t first_window, end_window;
    size_t first_patch, end_patch;
};

/* The one after `last`, which is zeroes at first. It takes the pages that it touches from `*pages`, and ends when none
 * is left. */
struct patch_share patches_next_share(const struct module_plan *plan, struct patch_share last, size_t *pages);

/* Whether the code under the share's windows is still that of the file. */
bool patches_still_fit(const struct injector *injector, const struct module_plan *plan, struct patch_share share);
/* Adds a patch for each semaphore, by what it holds now. */
void patches_add_semaphores(const struct injector *injector, const struct module_plan *plan, struct arena *arena,
                            struct patches *patches);
/* In order. Returns whether it could. */
bool patches_write(const struct injector *injector, const struct module_plan *plan, const struct patch *patches,
                   size_t count);
