/* A process that the engine is in, and the list of them. */
#pragma once

#include "engine/process/follow/query_clients.h"
#include "engine/process/patch/limits.h"
#include "engine/process/patch/patch_plan.h"
#include "target/sets/process_sets.h"

/* Where a translation will run. */
struct addresses {
    uint64_t data, code, gate, clock;
    bool is_go;
};

/* A module that has been examined, and where its trampolines are, if it has any. */
struct trampoline_area {
    const struct module *module;
    uint64_t start, size; /* of their mapping; or 0 */
    struct patch witness; /* the first of their patches */
    size_t patch_count;
};

/*     attach:  UNPATCHED --> INSTALLED
 *     fork:    NEWBORN ----> INSTALLED
 *     vfork:   BORROWING
 *     exec:    any --> UNPATCHED --> LOADING --> INSTALLED
 *
 * A process that has our code and cannot be followed any further is ABANDONED, until its next exec. */
enum tracee_state {
    TRACEE_UNPATCHED, /* it has nothing of ours, or nothing that is its own */
    TRACEE_BORROWING, /* it runs in its parent's memory */
    TRACEE_NEWBORN,   /* it has a copy of its parent's patches and gate, and the gate is not open yet */
    TRACEE_LOADING,   /* only its loader is patched so far */
    TRACEE_INSTALLED,
    TRACEE_ABANDONED,
};

struct tracee {
    struct process *process;
    struct process_set_list sets; /* that it is in */
    bool is_adopted;              /* `process` was opened for it, and goes with it */
    enum tracee_state state;
    int lock;   /* while its patches are being changed; or -1 */
    int memory; /* its /proc/PID/mem, which outlasts a change of its rights; or -1 before the gate is open */
    struct addresses addresses; /* zeroes until it has the runtime mapping: see patch/install.c */
    uint64_t own_size;          /* of the runtime mapping, with the private memory after it */
    struct {
        VECTOR_OF(struct trampoline_area);
    } areas;
    struct patch_plan patch_plan;
    struct raised_limits limits;
    unsigned watched;         /* enum watched: what it can tell us of */
    unsigned reviews_behind;  /* how many reviews in a row have found a module that it has not told us of */
    uint64_t sequence_offset; /* as in its gate, of which a child does not inherit that part */
    bool is_unwatchable;      /* it has system calls that cannot be watched, so its probes must ask for everything */
    struct arena arena;
};

/* A zeroed one is empty. */
struct tracees {
    VECTOR_OF(struct tracee *);
    struct code_map_cache *code_map_cache;
    struct query_clients query_clients;
    struct arena arena;
};

/* Where a member of its struct rt_gate lies, as an offset in `memory`. */
#define IN_GATE(tracee, member) ((off_t)((tracee)->addresses.gate + offsetof(struct rt_gate, member)))

/* Whether there is something in it for a detach to take out. */
static inline bool tracee_has_our_code(const struct tracee *tracee)
{
    return tracee->state > TRACEE_BORROWING;
}

/* The start of its runtime mapping; or 0. */
static inline uint64_t tracee_runtime(const struct tracee *tracee)
{
    return tracee->addresses.code ? tracee->addresses.code - JOURNAL_ROOM : 0;
}

struct tracee *tracee_create(struct tracees *tracees, struct process *process);
void tracee_move(struct tracees *from, struct tracees *to, struct tracee *tracee);
/* The first does nothing if it is locked already. The second also forgets its patch plan. */
MUST_CHECK struct error *tracee_lock(struct tracee *tracee);
void tracee_unlock(struct tracee *tracee);
/* The last of the list takes its place. */
void tracee_destroy(struct tracees *tracees, struct tracee *tracee);
struct tracee *tracee_find(const struct tracees *tracees, pid_t id);
/* After an exec. */
void tracee_forget_program(struct tracees *tracees, struct tracee *tracee);
void tracee_abandon(struct tracee *tracee);
/* Once the list is empty. */
void tracees_free(struct tracees *tracees);
