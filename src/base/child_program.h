/* Programs that the tracer runs for itself, and does not trace: the shell of system(), and cpp. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Finds the program through PATH. It gets `input` and `output` as its standard streams, no blocked signal, and the
 * default SIGPIPE and SIGXFSZ. `arguments` ends with NULL. */
MUST_CHECK struct error *child_program_start(const char *const *arguments, int input, int output, pid_t *out);
/* Waits for its end, and says whether it exited with 0. */
bool child_program_wait(pid_t helper);
