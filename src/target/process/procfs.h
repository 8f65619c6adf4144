/* A process's directory in /proc. A descriptor for it stays with that process even when its id is used again. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/target_fs.h"
#include "base/text.h"

#include <sys/types.h>

/* Bits of an entry in `pagemap` */
#define PAGE_IS_IN_USE (UINT64_C(3) << 62) /* present, or swapped out */
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)

/* Opens a pidfd and the directory, which is found even if /proc belongs to an outer PID namespace. The error's number
 * is ESRCH when there is no such process. */
MUST_CHECK struct error *procfs_open(pid_t id, int *pidfd, int *directory);

/* The directory of any thread, or -1. It needs a /proc of our own PID namespace. */
int procfs_open_thread(pid_t thread);

/* The kernel shows a process's memory, program, root and descriptors only in the directory of a thread that is alive,
 * and the main thread may end before the rest. */
struct living {
    int directory;
    pid_t thread; /* as /proc has it; 0 if `directory` is the one that was given */
};

/* `directory` itself, unless its thread has ended and another lives. That may end too, so do not keep the result. */
struct living procfs_find_living(int directory);
/* For SCOPED. */
void procfs_release_living(struct living *living);
/* As procfs_read(), from the directory that procfs_find_living() gives. */
MUST_CHECK struct error *procfs_read_living(int directory, const char *name, struct text *out);

MUST_CHECK struct error *procfs_read(int directory, const char *name, struct text *out);

/* A value from the auxiliary vector of a 64-bit process, or 0. */
uint64_t procfs_auxiliary_value(int directory, uint64_t type);

/* When the process was started, in clock ticks since the boot; or 0. */
uint64_t procfs_start_time(int directory);

/* The id of its parent, which is 0 if that is outside our PID namespace. -1 for a kernel thread, or if it has gone. */
pid_t procfs_parent_of_program(int directory);

/* Whether it has a child, or has waited for one. */
bool procfs_has_had_children(int directory);

/* The id that the kernel gave out last. */
pid_t procfs_last_id(void);

/* Fails, with the reason, for a process that cannot be traced: a kernel thread, another user's, a 32-bit one, a
 * zombie. `name` is for the message. */
MUST_CHECK struct error *procfs_check_traceable(int directory, const char *name);
/* Fails if /proc is of an outer PID namespace. The threads that it lists then have other ids than ptrace takes. */
MUST_CHECK struct error *procfs_check_ids(void);

MUST_CHECK struct error *procfs_read_thread(int directory, pid_t thread, const char *name, struct text *out);

/* Whether a failure to read means that the process or thread has gone. It may instead be the reader that is short of
 * descriptors or memory, and then nothing is known. */
bool procfs_means_gone(const struct error *error);
/* False where it cannot be told. */
bool procfs_thread_has_ended(int directory, pid_t thread);

/* The inode number of our PID namespace; 0 if it is the kernel's first, whose ids are the kernel's own. */
uint64_t procfs_pid_namespace(void);

struct ids {
    VECTOR_OF(pid_t);
};

/* Appends the entries that are numbers: of "task", of "fd", or of /proc itself. */
MUST_CHECK struct error *procfs_list(int directory, const char *name, struct arena *arena, struct ids *out);

/* These read the text of a status file, which is empty for a thread that has gone. */

/* The number after a label such as "\nPPid:", or 0. */
long procfs_number(const struct text *status, const char *label);
/* The id in the thread's own PID namespace. */
pid_t procfs_inner_id(const struct text *status);
bool procfs_shows_death(const struct text *status);
/* Whether the process neither handles nor ignores the signal. */
bool procfs_shows_default_action(const struct text *status, int signal);

/* Brings `target_fs` up to date with the process's user and root directory. Once the process has ended, it stays. */
void procfs_follow_target_fs(int directory, struct target_fs *target_fs);
