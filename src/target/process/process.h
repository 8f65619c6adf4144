/* The live processes of one run: finding them, starting them and ending them. What is in a process is in
 * target/space.h, and names for its addresses are in target/symbols/symbolizer.h.
 *
 * Every id here is as the tracer's own PID namespace has it. Nothing here may be used by two threads at once. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct freeze;
struct process;
struct processes;
struct shown_filters;
struct space;

/* Raises the tracer's limit on descriptors as far as it may, since each mapped file and each probe can take one.
 * Launched commands get the limit that was in force before, so nothing else should raise it first. */
struct processes *processes_create(void);
/* Kills and reaps the launched processes that still run. Processes that were only opened are not touched. */
void processes_destroy(struct processes *processes);

/* The process with this id, which joins the set if it is new. Opening neither stops nor changes it. The error's number
 * is ESRCH when there is no such process. */
MUST_CHECK struct error *processes_open(struct processes *processes, pid_t id, struct process **out);

/* The same, for a process that is to be read or stopped but given no probes, and so may have lost its main thread.
 * `thread` is 0, or one that the caller keeps stopped while the set lasts: the others may then end at any moment. */
MUST_CHECK struct error *processes_examine(struct processes *processes, pid_t id, pid_t thread, struct process **out);

/* Starts a command, found through PATH, and holds it once its libraries are loaded and relocated, before any
 * constructor has run. `arguments` ends with NULL. The command gets an empty signal mask and the default SIGPIPE and
 * SIGXFSZ. If the calling thread ends before process_release(), however it ends, the kernel kills the command. */
MUST_CHECK struct error *processes_launch(struct processes *processes, char *const *arguments, struct process **out);

/* The same as processes_open(), for a child that is being followed. Its id may be that of a member that has ended. */
MUST_CHECK struct error *processes_adopt(struct processes *processes, pid_t id, struct process **out);
/* For such a child that has ended. The latest of them stay members, for the sake of their names; the rest are freed. */
void processes_retire(struct processes *processes, struct process *process);

/* The members in the order in which they joined, and then NULL. */
struct process *processes_at(const struct processes *processes, size_t index);
/* The member with this id, or NULL. */
struct process *processes_find(const struct processes *processes, pid_t id);

/* Notes what each member has mapped now. Call it now and then, so that the libraries that a member loads late still
 * have names after it has gone. */
void processes_refresh(struct processes *processes);
/* See freeze_release_stragglers(). */
void processes_release_stragglers(struct processes *processes);

pid_t process_id(const struct process *process);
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
/* Where target/ptrace/freeze.h keeps them. */
struct freeze **process_stragglers(struct process *process);
/* Where target/process/known_filters.h keeps them. */
struct shown_filters *process_shown_filters(struct process *process);
/* A launched process is from now on left running when the set is destroyed. */
void process_spare(struct process *process);

struct process_end {
    int status; /* given to exit(); 0 after a signal, and for a process that was not launched */
    int signal; /* that killed it, or 0 */
};

/* Whether the process has ended, and if so how. Never waits. `out` may be NULL. */
bool process_has_ended(struct process *process, struct process_end *out);
