/* What runs the probes. An engine is made with its probes attached but idle; the tracer then sets `running` in the
 * control block, and reads results straight from the engine's memory. */
#pragma once

#include "engine/layout.h"

struct engine;
struct kernel_image;
struct module;
struct process;
struct processes;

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
    void (*destroy)(struct engine *engine);
};

struct engine {
    const struct engine_operations *operations;
    struct layout layout;
    uint8_t *memory, *buffers, *tables;
    struct rt_control *control;
    bool is_private; /* but for the pages of the globals, no traced process can reach its memory */
};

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
    struct processes *processes;
    struct kernel_image *kernel;
    struct kernel_offsets offsets;
    struct warner warner;
    /* Where both engines serve, a secret by which the system calls of probes in a process are kept from syscall probes:
     * they have it in %r15, xor %rsp, so that a signal handler does not inherit it. Otherwise 0. */
    uint64_t call_mark;
    /* For the process engine. With an alternative, it fails for a process that it could serve only slowly or by
     * changing its limits. When it is forced, it serves one whose limits it cannot make room in. */
    bool has_alternative, is_forced;
};

MUST_CHECK struct error *kernel_engine_create(const struct engine_setup *setup, struct engine **out);
/* Whether this user may use it. */
bool kernel_engine_is_allowed(void);
/* Whether one link can serve many sites. The engine does without either, more slowly. */
bool kernel_engine_has_multi_uprobes(void);
bool kernel_engine_has_multi_kprobes(const struct kernel_offsets *offsets);
/* The descriptor of its linear memory. */
int kernel_engine_memory(const struct engine *engine);

/* What a clause needs that the process engine does not have, such as "curthread"; or NULL. */
const char *process_engine_lacks(const struct compiled_clause *clause);

struct coverage {
    size_t sites;
    struct enabled_probes refused; /* once for each site of theirs; it lives as long as the engine */
};

/* The process engine is made in two steps. The first patches nothing, and fails where it cannot serve. `beside` is the
 * run's kernel engine, or NULL. With `shares_globals`, that engine's globals and control block serve both. */
MUST_CHECK struct error *process_engine_preflight(const struct engine_setup *setup, struct engine **out,
                                                  struct coverage *coverage);
MUST_CHECK struct error *process_engine_attach(struct engine *engine, const struct engine *beside, bool shares_globals);
/* Takes away any patches that a killed run has left in the process. Fails if a live one has some there. No other run
 * puts any there until `*lock`, which may be -1, is closed. */
MUST_CHECK struct error *process_engine_vacate(struct process *process, int *lock);

/* For the modules that come into a process once it is traced. */
struct late_matcher {
    /* Finds the instructions to probe in one, and adds their rows to the compilation's data. `origin` is the process
     * that the script names: this one or a forebear. The result lives in `arena`. */
    void (*match)(void *context, struct process *process, pid_t origin, const struct module *module,
                  struct arena *arena, struct probed_instructions *out);
    /* The process is about to go on, and is new or has new modules. */
    void (*settle)(void *context, struct process *process);
    void *context;
    struct warner warner; /* for what each process with the same modules would give again */
};

/* A descriptor that is readable when a process waits to be followed: into a library, a child or another program. */
int process_engine_news(struct engine *base);
void process_engine_serve(struct engine *base, const struct late_matcher *matcher);
/* Looks for what the processes have done without waiting. Call it every second or so. */
void process_engine_review(struct engine *base, const struct late_matcher *matcher);
/* Forgets the processes that have ended, and says how many children are still being followed. */
size_t process_engine_followed(struct engine *base);
