/* The machine as one run sees it, and the language's view of that. */
#pragma once

#include "engine/engine.h"
#include "lang/program.h"
#include "trace/kernel_types.h"

struct world {
    struct arena *arena;
    struct processes *processes;
    struct kernel_image *kernel;
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct kernel_types types;
    struct warner warner;
};

void world_open(struct world *world, struct arena *arena, struct warner warner);
/* Kills the commands that were launched and still run. */
void world_close(struct world *world);

struct environment world_environment(struct world *world);
struct kernel_offsets world_offsets(struct world *world);
