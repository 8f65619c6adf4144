/* Lets a short piece of work run to its end, even if the tracer is killed or stopped meanwhile. */
#pragma once

#include "base/error.h"

#include <signal.h>

/* Runs `work` in a process of its own that shares our memory and descriptors, and waits for it. So whatever it puts
 * under ptrace it must also let go. Where there can be no such process, or it would not be allowed to ptrace, the
 * caller does the work itself. */
MUST_CHECK struct error *helper_process_run(struct error *(*work)(void *context), void *context);

/* For a whole command, which may take long or launch a process. Runs `work` in a forked child, and returns its exit
 * status in both processes; a signal that kills the child kills the caller too. The ending signals are passed on to the
 * child, and it gets SIGTERM if the caller dies. It is for `work` to defer them while it holds a process. Unless it
 * `launches` a command, which needs the terminal, the child leaves the process group. The caller must have one thread.
 */
int helper_process_run_command(int (*work)(void *context), void *context, bool launches);

/* The signals by which a user ends a command, less any that were ignored when it started. */
sigset_t helper_process_ending_signals(void);
/* Blocks them, and returns the mask that helper_process_allow_ending() should put back. */
sigset_t helper_process_defer_ending(void);
/* For SCOPED. */
void helper_process_allow_ending(sigset_t *before);
/* Whether one of them is waiting, so that long work should be given up. */
bool helper_process_is_ending(void);
