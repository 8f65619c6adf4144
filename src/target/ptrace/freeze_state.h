/* The state of a freeze, which only freeze.c and freeze_watch.c see. */
#pragma once

#include "target/ptrace/frozen_thread.h"

struct freeze {
    struct process *process;
    struct frozen_threads threads;
    bool is_borrowed; /* the process is held since its launch, and is not ours to let go */
    bool is_watching;
    bool is_stopping;    /* all threads have been asked to stop */
    uint64_t next_round; /* when the watched threads are next to be sampled */
    bool (*must_leave)(void *context, pid_t process);
    void *leave_context;
    struct arena arena;
};
