/* A command and all its descendants, under ptrace, so that their faults are seen before their own handlers see them.
 * They stop only for signals and when they start threads, processes and programs. If the tracer dies, they run on.
 *
 * The caller must have no other child. SIGINT, SIGTERM and their kin are passed on to the command. */
#pragma once

#include "target/process/procfs.h"
#include "target/ptrace/interruption.h"
#include "target/snapshot.h"

/* For a caller that must see every stop, and not only the events. */
struct process_tree_observer {
    /* Is called first for each stop and each end, with the status from wait(). If it returns true, resuming the thread
     * is left to the observer. */
    bool (*on_status)(void *context, pid_t thread, int status);
    /* Whether a thread that is about to go on should stop at its system calls too. */
    bool (*wants_calls)(void *context, pid_t thread);
    void *context;
};

struct process_tree {
    struct process_tree_observer observer; /* optional; set it before the first process_tree_next() */
    pid_t command;
    int status;         /* as wait() gave it, once the command has ended */
    bool has_ended;     /* the command */
    struct ids members; /* threads */
    struct {
        VECTOR_OF(struct interruption);
    } interruptions;     /* one for each member */
    uint64_t next_round; /* when they are next to be sampled */
    struct arena arena;
};

struct process_tree_event {
    enum {
        PROCESS_TREE_QUIET, /* for a second */
        PROCESS_TREE_EXEC,  /* `thread` has a new program, of which nothing has run */
        PROCESS_TREE_FAULT, /* `thread` is about to take a signal that by default dumps core */
        PROCESS_TREE_GONE,
    } kind;
    pid_t thread;
    siginfo_t signal;
};

/* `*first` is the command's exec. The signals that are passed on stay blocked from here on. */
MUST_CHECK struct error *process_tree_start(char *const *arguments, struct process_tree *out,
                                            struct process_tree_event *first);
/* Lets the thread of `*event` go on, with its signal, and waits for the next event. */
void process_tree_next(struct process_tree *tree, struct process_tree_event *event);
/* Lets a stopped thread go on with `signal`, no longer under ptrace and no longer a member. */
void process_tree_release(struct process_tree *tree, pid_t thread, int signal);
/* Kills those that are left, and waits for them. A zeroed process tree may be ended too. */
void process_tree_end(struct process_tree *tree);

/* The process to which a member belongs, or 0 if it has gone. */
pid_t process_tree_process_of(pid_t thread);
/* The process of a fault, with that thread first. Of the others, only what /proc tells is known. */
MUST_CHECK struct error *process_tree_snapshot(struct process *process, const struct process_tree_event *fault,
                                               struct snapshot **out);
/* Stops the other threads of the snapshot, and notes their registers. They go on after the next process_tree_next(). */
void process_tree_stop_others(struct snapshot *snapshot);
/* Fails if the thread has been killed since its fault, so that what was read of it may be incomplete. */
MUST_CHECK struct error *process_tree_check_stopped(const struct process_tree_event *fault);
/* Whether the signal of a fault will end the process. */
bool process_tree_fault_is_fatal(struct process *process, const struct process_tree_event *fault);
