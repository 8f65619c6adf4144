/* The machine as one run sees it, and the language's view of that. */
#pragma once

#include "engine/engine.h"
#include "lang/program.h"
#include "trace/kernel_types.h"
#include "trace/process_types.h"

struct world {
    struct arena *arena;
    struct processes *processes;
    struct kernel_image *kernel;
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct kernel_types types;
    struct process_types process_types;
    struct warner warner;
};

void world_open(struct world *world, struct arena *arena, struct warner warner);
/* Kills the commands that were launched and still run. */
void world_close(struct world *world);

/* The probe, or a copy that also lists the arguments that only DWARF knows of. */
const struct probe *world_describe_probe(struct world *world, const struct probe *probe);

struct environment world_environment(struct world *world);
struct kernel_offsets world_offsets(struct world *world);
