/* A thread in a wait graph. */
#pragma once

#include "managed/process.h"
#include "tools/analyze/hang/wait.h"

struct waiters {
    VECTOR_OF(struct waiter *);
};

struct waiter {
    struct snapshot *snapshot;
    const struct thread *thread;
    struct stack stack;
    struct managed_process *runtime;      /* of its process; or NULL */
    const struct managed_thread *managed; /* or NULL */
    struct wait wait;
    struct waiters owners; /* any one of them can end the wait */
    bool owner_is_dead;
    bool has_unseen_owner; /* in a process that could not be examined */
    bool is_stuck;         /* it can never go on */
};
