/* Runs a feature's command as a user would, in a process of its own. All that it traces is another child, the workload.
 */
#pragma once

#include "base/arena.h"
#include "tools/doctor/features.h"

/* Sets `*reason` to why the command failed, or to NULL. An error means that there was no trial; its number is EINTR
 * after SIGINT or SIGTERM. Leaves no process and no file. */
MUST_CHECK struct error *trial_run(const struct feature *feature, struct arena *arena, const char **reason);
