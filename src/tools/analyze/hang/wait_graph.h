/* Who waits for whom, in one process and in those that it waits for, and whether they ever can go on. */
#pragma once

#include "tools/analyze/hang/wait.h"
#include "tools/analyze/verdict.h"

struct processes;

struct waiters {
    VECTOR_OF(struct waiter *);
};

struct waiter {
    struct snapshot *snapshot;
    const struct thread *thread;
    struct stack stack;
    struct wait wait;
    struct waiters owners; /* any one of them can end the wait */
    bool owner_is_dead;
    bool has_unseen_owner; /* in a process that could not be examined */
    bool is_stuck;         /* it can never go on */
};

struct wait_graph {
    struct waiters waiters; /* the snapshot's own threads come first, in their order */
    struct {
        VECTOR_OF(struct snapshot *);
    } snapshots; /* the first is the caller's */
    enum verdict verdict;
    /* For a deadlock, the cycle. For a dead owner or a block, the chain, with the thread at its head last. */
    struct waiters chain;
    struct arena arena;
};

/* Reads no DWARF. Other processes are opened in `processes`, which is NULL for a core, and are not stopped. */
void wait_graph_build(struct snapshot *snapshot, struct processes *processes, struct wait_graph *out);
void wait_graph_free(struct wait_graph *graph);
