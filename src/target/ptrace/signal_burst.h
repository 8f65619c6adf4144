/* Ignored signals that reach a process with several threads in quick succession, as when its children end together.
 *
 * Under ptrace the kernel queues even a signal that is ignored, and wakes one thread for it. Any thread that goes on
 * from a stop looks for signals too. If it takes that one, the thread that was woken does not stop, and nothing hides
 * the interruption of its call. So for a while after one such signal, all the threads stop at their system calls. */
#pragma once

#include "target/ptrace/interruption.h"

/* For a thread that is about to go on with `signal`. Returns 0, or its process: then each thread of that must join. */
pid_t signal_burst_begins(pid_t thread, const struct interruption *interruption, int signal);
void signal_burst_join(pid_t thread, struct interruption *interruption, bool is_stopped);
/* Whether a thread that is about to go on must do so with PTRACE_SYSCALL. */
bool signal_burst_wants_calls(struct interruption *interruption);
