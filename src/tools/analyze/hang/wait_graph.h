/* Who waits for whom, in one process and in those that it waits for, and whether they ever can go on. */
#pragma once

#include "tools/analyze/hang/judge.h"

struct processes;

struct wait_graph {
    struct {
        VECTOR_OF(struct managed_process *);
    } runtimes;             /* of each snapshot, or NULL */
    struct waiters waiters; /* the snapshot's own threads come first, in their order */
    struct {
        VECTOR_OF(struct snapshot *);
    } snapshots; /* the first is the caller's */
    struct judgement judgement;
    struct arena arena;
};

/* Reads no DWARF. Other processes are opened in `processes`, which is NULL for a core, and are not stopped. */
void wait_graph_build(struct snapshot *snapshot, struct processes *processes, struct wait_graph *out);
void wait_graph_free(struct wait_graph *graph);

/* The threads of the caller's snapshot. */
struct waiters wait_graph_own(const struct wait_graph *graph);
