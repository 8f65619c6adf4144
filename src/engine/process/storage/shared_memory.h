/* The memory file, and the tracer's side of the dynamic variables in it. */
#pragma once

#include "engine/process/state.h"

/* The descriptors are as for process_engine_attach(). */
MUST_CHECK struct error *shared_memory_create(struct process_engine *engine, int globals, int shared);
/* For a further engine of a group, which has the first one's layout and gets a copy of its tables and globals. */
MUST_CHECK struct error *shared_memory_create_copy(struct process_engine *engine, const struct process_engine *first);
void shared_memory_copy_globals(struct process_engine *engine, const struct process_engine *first);
/* Before its first process gets it. */
void shared_memory_make_resident(struct process_engine *engine);
void shared_memory_destroy(struct process_engine *engine);
/* Frees the variables of threads that have ended. */
void shared_memory_sweep(struct process_engine *engine);
/* See engine/ended_processes.h. */
void shared_memory_free_ended(struct process_engine *engine);
void shared_memory_count_values(const struct process_engine *engine, uint64_t *counts);
