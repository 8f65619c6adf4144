/* A thread of the tracer. It fires tick probes, frees the variables of threads that have ended, answers queries,
 * and wakes the main thread for other calls. It also owns a robust futex in the shared memory, which the kernel marks
 * when the tracer dies, however it dies: the probes check that word, and go inert. */
#pragma once

#include "engine/process/state.h"

/* Sets the engine's descriptor `calls`. */
MUST_CHECK struct error *timer_thread_create(struct process_engine *engine);
void timer_thread_start_ticking(struct process_engine *engine);
/* Does nothing the second time. */
void timer_thread_destroy(struct process_engine *engine);
