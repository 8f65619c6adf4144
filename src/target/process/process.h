/* One live process. What is in it is in target/space.h, and names for its addresses are in
 * target/symbols/symbolizer.h. Processes are opened and launched through target/process/processes.h.
 *
 * Every id here is as the tracer's own PID namespace has it. Nothing here may be used by two threads at once. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct elf_pool;
struct freeze;
struct known_filters;
struct process;
struct rlimit;
struct space;

/* It only saves time, and may be zeroed: see live_space_start_from(). */
struct lineage {
    const struct process *parent;
    bool is_newborn;
};

/* For target/process/processes.h, which says what each does. Files that the process maps are opened through `pool`. */
MUST_CHECK struct error *process_open(pid_t id, pid_t thread, struct lineage lineage, struct elf_pool *pool,
                                      struct process **out);
MUST_CHECK struct error *process_launch(char *const *arguments, bool loads, const struct rlimit *descriptor_limit,
                                        struct elf_pool *pool, struct process **out);
/* Lets a command that is still held from its launch run until it execs, and holds the new program in the same way. */
MUST_CHECK struct error *process_pass_wrapper(struct process *process);
/* Kills a launched process that still runs, unless it has been spared. Returns whether it did. */
bool process_kill(struct process *process);
/* Calls process_kill(), and reaps what that killed. */
void process_destroy(struct process *process);
/* Closes the pidfd of a process that has ended, and is kept only for the names of its addresses. */
void process_retire(struct process *process);
bool process_is_retired(const struct process *process);
/* Notes what it has mapped now, unless it is known to have ended. */
void process_refresh(struct process *process);

pid_t process_id(const struct process *process);
/* The main thread; or if that has ended, the oldest that has not. */
pid_t process_living_thread(const struct process *process);
/* A pidfd, which polls as readable once the process has ended. The process owns it. */
int process_descriptor(const struct process *process);
/* Its modules and memory. The modules outlast the process. */
struct space *process_space(struct process *process);
/* Its directory in /proc, for target/process/procfs.h. The process owns it. */
int process_directory(const struct process *process);
/* For reading and writing, even what the process itself may not. The descriptor is no use after an exec. */
MUST_CHECK struct error *process_open_memory(const struct process *process, int *out);
bool process_was_launched(const struct process *process);
bool process_is_held(const struct process *process);
/* Whether it is held since its launch, and so is to be killed if the tracer dies. */
bool process_has_never_run(const struct process *process);

/* Lets a held process run, no longer under ptrace. Call it on the thread that launched the process. Does nothing to a
 * process that is not held. */
MUST_CHECK struct error *process_release(struct process *process);

/* For a caller that has the process, with its one thread, stopped at an exec. */
void process_hold(struct process *process);
/* For a caller that has itself resumed a held process, and will detach from it. */
void process_take_over(struct process *process);
/* Where target/ptrace/freeze.h keeps the threads that had not stopped when it let the others go. */
struct freeze **process_stragglers(struct process *process);
/* See target/process/known_filters.h. */
struct known_filters *process_known_filters(struct process *process);
/* A launched process is from now on left running when the set is destroyed. */
void process_spare(struct process *process);

/* Whether it has a child, or has waited for one. */
bool process_has_had_children(const struct process *process);

struct process_end {
    int status;          /* given to exit(); 0 after a signal, and for a process that was not launched */
    int signal;          /* that killed it, or 0 */
    uint64_t start_time; /* as procfs_start_time() gives it; 0 for a process that was not launched */
};

/* Whether the process has ended, and if so how. Never waits. `out` may be NULL. */
bool process_has_ended(struct process *process, struct process_end *out);
