/* A process that the engine is in, and the list of them. */
#pragma once

#include "engine/process/follow/query_clients.h"
#include "engine/process/patch/limits.h"
#include "engine/process/patch/patch_plan.h"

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
    pid_t origin; /* the process that the script names: this one, or an ancestor */
    enum tracee_state state;
    int lock;
    int memory; /* its /proc/PID/mem, which outlasts a change of its rights; or -1 before the gate is open */
    struct addresses addresses; /* zeroes until it has the runtime mapping: see patch/install.c */
    uint64_t own_size;          /* of the runtime mapping, with the private memory after it */
    struct {
        VECTOR_OF(struct trampoline_area);
    } areas;
    struct patch_plan patch_plan;
    struct raised_limits limits;
    unsigned watched;        /* enum watched: what it can tell us of */
    unsigned reviews_behind; /* how many reviews in a row have found a module that it has not told us of */
    bool awaits;             /* a description may match a module that it loads later */
    bool is_unwatchable;     /* it has system calls that cannot be watched, so its probes must ask for everything */
    struct arena arena;
};

/* A zeroed one is empty. */
struct tracees {
    VECTOR_OF(struct tracee *);
    struct code_map_cache code_map_cache;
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

struct tracee *tracee_create(struct tracees *tracees, struct process *process, pid_t origin);
/* The last of the list takes its place. */
void tracee_destroy(struct tracees *tracees, struct tracee *tracee);
struct tracee *tracee_find(const struct tracees *tracees, pid_t id);
/* After an exec. */
void tracee_forget_program(struct tracees *tracees, struct tracee *tracee);
void tracee_abandon(struct tracee *tracee);
/* Once the list is empty. */
void tracees_free(struct tracees *tracees);
