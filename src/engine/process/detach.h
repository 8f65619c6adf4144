/* Takes the engine out of a process, and tells the user exactly what had to stay. */
#pragma once

#include "engine/process/state.h"
#include "target/process/procfs.h"

/* Also destroys the tracee. */
void detach_process(struct process_engine *engine, struct tracee *tracee);
/* Only destroys it. */
void detach_forget(struct process_engine *engine, struct tracee *tracee);
/* Takes our memory out before a thread that waits in a call goes on. detach_process() must follow. */
void detach_at_once(const struct process_engine *engine, struct tracee *tracee, pid_t thread);
/* For the children that were forked during the trace and not followed. `done` are passed over. */
void detach_children(struct process_engine *engine, const struct ids *done);
