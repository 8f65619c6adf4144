/* Answers the probes that may not ask the kernel: see enum rt_request. This runs on the timer thread.
 *
 * Any process of the run can write any call. So a query is answered only about a process that is being traced. Its
 * memory is read only if it still has our code, and is restricted and so has cause to ask. */
#pragma once

#include "engine/process/state.h"

/* Answers those that are waiting, and says whether any other calls are. */
bool queries_answer(struct process_engine *engine);
