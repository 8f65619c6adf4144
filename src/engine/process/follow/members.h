/* Attaches to the members of sets that did not come by a fork of a process that has probes: those that were there at
 * the start, and those that a selector comes to choose. */
#pragma once

#include "engine/process/state.h"

/* Once the roots have their probes. A member that cannot be served is an error if the kernel engine could serve it, or
 * if none can be. */
MUST_CHECK struct error *members_attach(struct engine_group *group);
/* Call it every few milliseconds. */
void members_search(struct engine_group *group);
