/* The live processes of one run: finding them, starting them and ending them. */
#pragma once

#include "target/process/process.h"

struct processes;

/* Raises the tracer's limit on descriptors as far as it may, since each mapped file and each probe can take one.
 * Launched commands get the limit that was in force before, so nothing else should raise it first. */
struct processes *processes_create(void);
/* Another set, which shares the files that the first has read, and must not outlive it. */
struct processes *processes_create_beside(struct processes *first);
/* Kills and reaps the launched processes that still run. Processes that were only opened are not touched. */
void processes_destroy(struct processes *processes);

/* The process with this id, which joins the set if it is new. Opening neither stops nor changes it. The error's number
 * is ESRCH when there is no such process. */
MUST_CHECK struct error *processes_open(struct processes *processes, pid_t id, struct process **out);

/* The same. `thread` is 0, or one that the caller keeps stopped while the set lasts: the others may then end at any
 * moment. */
MUST_CHECK struct error *processes_examine(struct processes *processes, pid_t id, pid_t thread, struct process **out);

/* Starts a command, found through PATH, and holds it once its libraries are loaded and relocated, before any
 * constructor has run. `arguments` ends with NULL. The command gets an empty signal mask and the default SIGPIPE and
 * SIGXFSZ. If the calling thread ends before process_release(), however it ends, the kernel kills the command. */
MUST_CHECK struct error *processes_launch(struct processes *processes, char *const *arguments, struct process **out);
/* The same, but it is held before its first instruction, while its exec has yet to return. */
MUST_CHECK struct error *processes_launch_unloaded(struct processes *processes, char *const *arguments,
                                                   struct process **out);

/* The same as processes_open(), for a child that is being followed. Its id may be that of a member that has ended. */
MUST_CHECK struct error *processes_adopt(struct processes *processes, pid_t id, struct process **out);
/* The same, for a child that has yet to return from its fork. */
MUST_CHECK struct error *processes_adopt_newborn(struct processes *processes, pid_t id, const struct process *parent,
                                                 struct process **out);
/* For such a child that has ended. The latest of them stay members, for the sake of their names; the rest are freed. */
void processes_retire(struct processes *processes, struct process *process);

/* Frees a member that was only opened, and to which nothing refers any more. */
void processes_close(struct processes *processes, struct process *process);

/* In which the members' files are. */
struct elf_pool *processes_pool(struct processes *processes);

/* The members in the order in which they joined, and then NULL. */
struct process *processes_at(const struct processes *processes, size_t index);
/* The member with this id, or NULL. */
struct process *processes_find(const struct processes *processes, pid_t id);

/* Notes what each member has mapped now. Call it now and then, so that the libraries that a member loads late still
 * have names after it has gone. Where they are many, each call takes some in turn. */
void processes_refresh(struct processes *processes);
/* See freeze_release_stragglers(). */
void processes_release_stragglers(struct processes *processes);
