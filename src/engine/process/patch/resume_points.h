/* Every address at which a frozen process will go on. */
#pragma once

#include "target/ptrace/inject.h"

struct resume_point_visitor {
    /* It is asked of every word that is searched, so it must be quick. */
    bool (*matters)(void *context, uint64_t address);
    /* For an address that matters. If `can_change`, it may change the address, and that is done in the process.
     * Otherwise the word only looks like a place at which something goes on. */
    void (*visit)(void *context, uint64_t *address, bool can_change);
    void *context;
    /* Optional. Before each visit it gets the words that may be the registers with which the process goes on there. */
    void (*note_registers)(void *context, const uint64_t *words, size_t count);
};

/* Counts the resume points in a range of addresses. */
struct resume_point_counter {
    uint64_t start, size;
    size_t count;
};

struct resume_point_visitor resume_points_counting(struct resume_point_counter *counter);

/* Visits each thread's program counter, and those that its signal handlers have interrupted, which lie in signal frames
 * on its stack. A thread that is in the vDSO has the words on top of its stack visited too, since one of them is where
 * it will return to. See parked_contexts.h for the rest. */
MUST_CHECK struct error *resume_points_visit(struct process *process, const struct injector *injector,
                                             const struct resume_point_visitor *visitor);

/* How far above a thread's stack pointer its signal frames are looked for. */
enum { HANDLER_REACH = 1 << 20 };
