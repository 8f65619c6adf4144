/* What runs the probes. An engine is made with its probes attached but idle; the tracer then sets `running` in the
 * control block, and reads results straight from the engine's memory. */
#pragma once

#include "engine/layout.h"
#include "engine/sharing.h"
#include "engine/site_counters.h"
#include "target/sets/process_sets.h"

struct engine;
struct kernel_image;
struct rt_notices;

/* For the files that come into a process once it is traced. */
struct late_matcher {
    /* Finds the instructions to probe in one, and adds their rows to the compilation's data. The result lives in
     * `arena`, and its sites are in `site_file`. */
    void (*match)(void *context, struct set_file file, const struct site_file *site_file, struct arena *arena,
                  struct probed_instructions *out);
    /* The process is about to go on, and is new or has new modules. */
    void (*settle)(void *context, struct process *process);
    void *context;
    struct warner warner; /* it drops repeats, since each process with the same modules gives the same warnings */
};

struct engine_operations {
    /* Runs BEGIN or END to its end. */
    struct error *(*fire)(struct engine *engine, const struct enabled_probe *probe);
    /* Starts what ticks. */
    struct error *(*start)(struct engine *engine);
    /* Takes every probe away. The memory stays, and END can still be fired. */
    void (*detach)(struct engine *engine);
    /* How many firings, in all so far, never reached the runtime. */
    uint64_t (*count_missed)(struct engine *engine);
    /* Adds to `counts`, by variable index, how many values each dynamic variable has now. It has room for the hidden
     * ones. */
    void (*count_values)(struct engine *engine, uint64_t *counts);
    /* Answers the processes that wait to be followed: into a library, a child or another program. */
    void (*serve)(struct engine *engine);
    /* Looks for what the processes have done without waiting, and tells the user what has gone untraced. Call it every
     * second or so, and at the end. */
    void (*review)(struct engine *engine);
    /* Call it every few milliseconds. */
    void (*tend)(struct engine *engine);
    /* Whether any of the descendants that it follows still runs, once the targets have ended. */
    bool (*has_descendants)(struct engine *engine);
    void (*destroy)(struct engine *engine);
};

struct engine {
    const struct engine_operations *operations;
    struct layout layout;
    uint8_t *memory, *buffers, *tables;
    struct rt_control *control;
    uint64_t throttled; /* firings that the kernel's limit on sampling has cost; take them atomically */
    struct site_counters counters;
    bool takes_plainly;    /* a firing takes its scratch area with no barrier: see enum rt_reserver */
    int calls;             /* a descriptor that is readable when serve() has work; or -1 */
    bool rests_on_patches; /* of other runs, which then stay in their processes until it has gone */
    bool is_private;       /* but for the pages of the globals, no traced process can reach its memory */
    /* Only the kernel engine has these, if the program records user addresses. The second is a BPF ring buffer. */
    struct rt_notices *notices;
    int wakeups;
};

/* One may be added during the run, so the list is made with room for all that there can be, and never moves. */
enum { MOST_ENGINES = 34 };
struct engines {
    VECTOR_OF(struct engine *);
};

/* The running kernel's layout, for the runtime's RT_OFFSET(). */
struct kernel_offsets {
    struct error *(*find)(void *context, const char *structure, const char *member, uint64_t *offset);
    void *context;
};

struct engine_setup {
    const struct plan *plan;
    struct enabled_probes probes; /* those that this engine is to serve */
    struct process_sets *sets;
    const struct late_matcher *matcher;
    struct engines *engines; /* of the run */
    struct kernel_image *kernel;
    struct kernel_offsets offsets;
    struct warner warner;
    /* Where both engines serve, a secret by which the system calls of probes in a process are kept from syscall probes:
     * they have it in a register, xor the stack pointer, so that a signal handler does not inherit it. Otherwise 0. */
    uint64_t call_mark;
    struct sharing sharing;
    bool follows_goroutines; /* records have the positions of probe/goroutine.h */
    /* NULL, or by variable: arrays whose first key is `pid`, and whose elements are to go some seconds after that
     * process has. A script cannot free those itself, since it has no loops. */
    const bool *ends_with_process;
    /* For the process engine. With an alternative, it fails for a process that it could serve only slowly or by
     * changing its limits. When it is forced, it serves one whose limits it cannot make room in. */
    bool has_alternative, is_forced;
    bool may_fall_back; /* to the kernel engine, though that may cost other processes their speed */
    /* The same. Unless it is NULL, the probes in one process share no variable with those in another, so each user's
     * processes can have an engine of their own. It says, by variable, which are arrays whose first key is `pid`. */
    const bool *is_by_process;
};
