/* A command and all its descendants, under ptrace, so that their faults are seen before their own handlers see them.
 * They stop only for signals and when they start threads, processes and programs. If the tracer dies, they run on.
 *
 * The caller must have no other child. SIGINT, SIGTERM and their kin are passed on to the command. */
#pragma once

#include "target/interruption.h"
#include "target/procfs.h"
#include "target/snapshot.h"

/* For a caller that must know more than the events tell. */
struct family_observer {
    /* Hears first of each stop and each end, as wait() gave it. True takes the stop over: the family leaves it be. */
    bool (*hear)(void *context, pid_t thread, int status);
    /* Whether a thread that is about to go on should stop at its system calls too. */
    bool (*wants_calls)(void *context, pid_t thread);
    void *context;
};

struct family {
    struct family_observer observer; /* optional; set it before the first family_next() */
    pid_t command;
    int status;         /* as wait() gave it, once the command has ended */
    bool has_ended;     /* the command */
    struct ids members; /* threads */
    struct {
        VECTOR_OF(struct interruption);
    } interruptions;     /* one for each member */
    uint64_t next_round; /* of foreseeing their stops */
    struct arena arena;
};

struct family_event {
    enum {
        FAMILY_QUIET, /* for a second */
        FAMILY_EXEC,  /* `thread` has a new program, of which nothing has run */
        FAMILY_FAULT, /* `thread` is about to take a signal that by default dumps core */
        FAMILY_GONE,
    } kind;
    pid_t thread;
    siginfo_t signal;
};

/* `*first` is the command's exec. The signals that are passed on stay blocked from here on. */
MUST_CHECK struct error *family_start(char *const *arguments, struct family *out, struct family_event *first);
/* Lets the thread of `*event` go on, with its signal, and waits for the next event. */
void family_next(struct family *family, struct family_event *event);
/* Lets a stopped thread go on with `signal`, no longer under ptrace and no longer a member. */
void family_release(struct family *family, pid_t thread, int signal);
/* Kills those that are left, and waits for them. A zeroed family may be ended too. */
void family_end(struct family *family);

/* The process to which a member belongs, or 0 if it has gone. */
pid_t family_process_of(pid_t thread);
/* The process of a fault, with that thread first. Of the others, only what /proc tells is known. */
MUST_CHECK struct error *family_snapshot(struct process *process, const struct family_event *fault,
                                         struct snapshot **out);
/* Stops the other threads of the snapshot, and notes their registers. They go on after the next family_next(). */
void family_stop_others(struct snapshot *snapshot);
/* Fails if the thread has been killed since its fault, so that what was read of it may be incomplete. */
MUST_CHECK struct error *family_check_stopped(const struct family_event *fault);
/* Whether the signal of a fault will end the process. */
bool family_fault_is_fatal(struct process *process, const struct family_event *fault);
