/* What runs the probes. An engine is made with its probes attached but idle; the tracer then sets `running` in the
 * control block, and reads results straight from the engine's memory. */
#pragma once

#include "engine/layout.h"

struct engine;
struct kernel_image;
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
    bool is_private; /* beyond the page in which the globals end, no traced process can reach its memory */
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
    size_t sites, refused;
};

/* The process engine is made in two steps. The first patches nothing, and fails where it cannot serve. With
 * `sharing_globals`, a kernel engine, the second makes that engine's globals and control block its own too. */
MUST_CHECK struct error *process_engine_survey(const struct engine_setup *setup, struct engine **out,
                                               struct coverage *coverage);
MUST_CHECK struct error *process_engine_attach(struct engine *engine, const struct engine *sharing_globals);
/* Takes away any patches that a killed run has left in the process. Fails if a live one has some there. */
MUST_CHECK struct error *process_engine_vacate(struct process *process);
