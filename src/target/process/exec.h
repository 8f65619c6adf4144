/* Catches a running process as it starts another program. */
#pragma once

#include "target/process/process.h"

/* Stops `thread`, which is about to call execve(). */
MUST_CHECK struct error *exec_intercept(pid_t thread);

/* Lets that thread make its call. True if it succeeded: `process` is then held, before the new program's first
 * instruction. Otherwise the thread has been let go. */
bool exec_await(struct process *process, pid_t thread);

/* Whether the file that the process names to execveat() is there and is one that raises privileges. Under the ptrace of
 * an ordinary user it would run without them. */
bool exec_is_privileged(struct process *process, int from, uint64_t path);
