/* The state of a freeze, which only this folder sees. */
#pragma once

#include "target/ptrace/frozen_thread.h"

#include <sys/ptrace.h>

#define WATCH_OPTIONS (PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)

struct freeze {
    struct process *process;
    struct frozen_threads threads;
    bool is_borrowed; /* the process is held since its launch, and is not ours to let go */
    bool is_watching;
    bool is_stopping;    /* all threads have been asked to stop */
    uint64_t next_round; /* when the watched threads are next to be sampled */
    bool (*must_leave)(void *context, pid_t process);
    void *leave_context;
    long options; /* of ptrace, for watched threads */
    const struct exit_check *exit_check;
    bool has_checked_exit;
    struct arena arena;
};

/* freeze_watch.c. The first is freeze_watch() with more options of ptrace. */
void freeze_watch_with(struct freeze *freeze, long more_options);
void freeze_resume_watched(struct freeze *freeze, struct frozen_thread *thread);
/* For a watched thread that has just stopped: at an exec, or at an exit, which may be a crash. */
void freeze_check_exit(struct freeze *freeze, struct frozen_thread *thread);
