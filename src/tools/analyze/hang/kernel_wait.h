/* Waits for what the kernel keeps: file locks, pipes and children. Only a live process can tell who holds those. */
#pragma once

#include "tools/analyze/hang/wait.h"

/* For any other call, the kind is WAIT_CALL. Other processes are read in /proc, and not disturbed. */
struct wait kernel_wait_examine(struct snapshot *snapshot, const struct thread *thread, long call);

/* Whether the process has a handler for a signal that could come from outside, other than `except`, which may be 0. */
bool kernel_wait_handles_signals(const struct process *process, int except);
