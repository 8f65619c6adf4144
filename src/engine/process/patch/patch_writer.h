/* Writes one module's patches into a frozen process. */
#pragma once

#include "engine/process/patch/trampolines.h"
#include "target/ptrace/inject.h"

/* Whether the process still has the file's own bytes in every window. */
bool patches_still_fit(const struct injector *injector, const struct module_plan *plan);
/* Adds a patch for the semaphore of each of the plan's markers. */
void patches_add_semaphores(const struct injector *injector, const struct module_plan *plan, struct arena *arena,
                            struct patches *patches);
bool patches_write(const struct injector *injector, const struct module_plan *plan, const struct patches *patches);
