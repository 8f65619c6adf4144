/* dump() stops a process at the probe, and the tracer continues it after the dump. This is for when that cannot
 * happen: the record was lost, or the tracer has died. It knows only of the targets, and leaves alone one that was
 * stopped at the start and has not run since. */
#pragma once

#include "trace/state.h"

/* Does nothing unless the program calls dump(). Then it forks a process that continues the targets when asked, and
 * once more when `*channel` is closed, as it is by the tracer's death. Otherwise `*channel` is -1. */
MUST_CHECK struct error *resume_watchdog_start(const struct trace *trace, int *channel);
void resume_watchdog_ask(int channel);
/* For when no stop can have gone unanswered: the process exits, and continues nothing more. */
void resume_watchdog_dismiss(int channel);
