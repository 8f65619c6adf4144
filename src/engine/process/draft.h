/* The patches that one process is about to get, worked out before it is touched. */
#pragma once

#include "engine/plan.h"
#include "engine/process/atlas.h"
#include "engine/process/trampolines.h"
#include "engine/refusals.h"
#include "target/process.h"

struct draft {
    struct process *process;
    struct atlas *atlas;
    struct arena arena;
    struct {
        VECTOR_OF(struct module_plan *);
    } modules;
    struct refusals refusals;
    bool is_go;
};

/* Forgets the patches, but not the process. */
void draft_clear(struct draft *draft);

/* Lets the maps of the instructions' files be made side by side. */
void draft_expect(struct draft *draft, const struct probed_instructions *instructions);
/* Finds a window for each of the instructions that is in this process, or else adds it to the refusals. */
MUST_CHECK struct error *draft_add_probes(struct draft *draft, const struct probed_instructions *instructions);

/* The plan for the module, which is made if it is new. */
MUST_CHECK struct error *draft_plan_for(struct draft *draft, const struct module *module, struct module_plan **out);
