/* Takes back the scratch areas of firings that will never end: the thread has died, or a signal handler has jumped out
 * of the probe. The consumer waits for every scratch area that is taken, so one of those would hold up all output for
 * good. */
#pragma once

#include "engine/process/state.h"

/* Those of a process, once none of its threads can be in a probe. */
void stuck_firings_release(struct process_engine *engine, const struct tracee *tracee);
/* Looks for those that have been left behind. Call it every second or so. */
void stuck_firings_review(struct process_engine *engine);
/* The same at once, for a process that asks. After a search that finds none, it does nothing for a second. */
void stuck_firings_tidy(struct process_engine *engine, const struct tracee *tracee);
/* Whether every scratch area is free. */
bool firings_have_ended(const struct process_engine *engine);
