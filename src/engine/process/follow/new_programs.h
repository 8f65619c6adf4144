/* Takes a run's probes along into the program that a tracee is about to run. */
#pragma once

#include "engine/process/follow/update.h"

/* Answers the call, which is that of a thread just before its exec. */
MUST_CHECK struct error *new_programs_follow(const struct update *update, struct tracee *tracee, struct rt_call *shared,
                                             const struct rt_call *call);

/* For the call of a new program's loader: keeps it waiting while other runs that follow the process put theirs in. */
void new_programs_await_others(const struct tracee *tracee);
