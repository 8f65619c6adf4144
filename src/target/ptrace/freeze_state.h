/* What the parts of target/ptrace/freeze.h share. */
#pragma once

#include "target/ptrace/freeze.h"

struct freeze {
    struct process *process;
    struct frozen_threads threads;
    bool is_borrowed; /* the process is held since its launch, and is not ours to let go */
    bool is_watching;
    bool is_stopping;    /* all threads have been asked to stop */
    uint64_t next_round; /* of foreseeing the stops of watched threads */
    bool (*must_leave)(void *context, pid_t process);
    void *leave_context;
    struct arena arena;
};

/* freeze.c */
struct frozen_thread *freeze_find_thread(const struct freeze *freeze, pid_t id);
/* See interruption_foresee(). */
void freeze_foresee(struct freeze *freeze);
/* Takes in what has become of the thread. False if it has ended. */
bool freeze_poll_thread(const struct freeze *freeze, struct frozen_thread *thread);
