/* The memory file, and the tracer's side of the dynamic variables in it. */
#pragma once

#include "engine/process/state.h"

/* The descriptors are as for process_engine_attach(). */
MUST_CHECK struct error *shared_memory_create(struct process_engine *engine, int globals, int shared);
void shared_memory_destroy(struct process_engine *engine);
/* Copies in the rows that the instructions need, which were added after the start. Fails when their room is full. */
MUST_CHECK struct error *shared_memory_publish(struct process_engine *engine,
                                               const struct probed_instructions *instructions);
/* Frees the variables of threads that have ended. */
void shared_memory_sweep(struct process_engine *engine);
void shared_memory_count_values(const struct process_engine *engine, uint64_t *counts);
