/* Keeps each process with the engine of its user: see state.h. */
#pragma once

#include "engine/process/state.h"

/* False while its threads differ, or if it has gone. */
bool user_of_process(const struct process *process, struct user_ids *out);

/* Adds an engine to the group, and to the run, if that user has none. Fails if the run cannot have another. */
MUST_CHECK struct error *users_find_engine(struct engine_group *group, const struct process *process,
                                           struct process_engine **out);

/* Moves the tracee to its user's engine, and sets `*engine` to that. `waiting` is how many of its threads wait for the
 * tracer in a watch. After an error it has none of the run's memory, and is to be detached. */
MUST_CHECK struct error *users_settle(struct process_engine **engine, struct tracee *tracee, size_t waiting);
