/* A sleep that a stop has interrupted goes on as restart_syscall(), and seccomp judges that call as it is made. Another
 * thread may be about to install a filter for all, so the sleepers must be back in the kernel before the rest go on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct space;

/* One of the sleepers may itself be that thread, if its time is nearly up. So this has a brief sleep of a stopped
 * thread make its own call again instead, and likewise one that has a fixed end or none. */
void sleeper_avoid_restart(pid_t thread);
/* For a stopped thread. A sleep in a probe does not count: a thread that confines itself waits for those. */
bool sleeper_will_restart(pid_t thread, struct space *space);
/* How long the thread has run so far, in nanoseconds. `directory` is its process's in /proc. */
uint64_t sleeper_run_time(int directory, pid_t thread);
/* Waits until a thread that has been let go is asleep again, or has run for longer than that takes. */
void sleeper_await(int directory, pid_t thread, uint64_t run_time, uint64_t deadline);
