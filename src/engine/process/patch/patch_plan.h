/* The patches that one process is about to get, worked out before it is touched. */
#pragma once

#include "engine/plan.h"
#include "engine/process/patch/code_map_cache.h"
#include "engine/process/patch/trampolines.h"
#include "engine/refusals.h"
#include "target/process/process.h"

struct patch_plan {
    struct process *process;
    struct code_map_cache *code_map_cache;
    struct arena arena;
    struct {
        VECTOR_OF(struct module_plan *);
    } modules;
    struct refusals refusals;
    bool is_go;
    /* As of the first module's plan */
    struct regions regions;
    struct layer_parts parts; /* of all runs */
};

/* Forgets the patches, but not the process. */
void patch_plan_clear(struct patch_plan *patch_plan);

/* Call this before any watch or probe is added to their modules, whose maps are made only around what is expected. */
void patch_plan_expect(struct patch_plan *patch_plan, const struct module *module,
                       const struct probed_instructions *instructions);
/* Finds a window for each of the instructions, which are in the module's file, or else adds it to the refusals. */
MUST_CHECK struct error *patch_plan_add_probes(struct patch_plan *patch_plan, const struct module *module,
                                               const struct probed_instructions *instructions);

/* The plan for the module, which is made if it is new. */
MUST_CHECK struct error *patch_plan_module(struct patch_plan *patch_plan, const struct module *module,
                                           struct module_plan **out);
