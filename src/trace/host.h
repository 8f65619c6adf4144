/* The machine as one run sees it, and the language's view of that. */
#pragma once

#include "engine/engine.h"
#include "lang/program.h"
#include "providers/pattern.h"
#include "types/btf_types.h"
#include "types/dwarf_types.h"

struct host {
    struct arena *arena;
    struct processes *processes;
    struct process_sets sets;
    struct kernel_image *kernel;
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct btf_types types;
    struct dwarf_types dwarf_types;
    struct warner warner;
};

void host_open(struct host *host, struct arena *arena, const struct options *options, struct warner warner);
/* Kills the commands that were launched and still run. */
void host_close(struct host *host);

/* The probe, or a copy that also lists the arguments that only DWARF knows of. */
const struct probe *host_describe_probe(struct host *host, const struct probe *probe);

struct environment host_environment(struct host *host);
struct kernel_offsets host_offsets(struct host *host);

struct match_options host_match_options(const struct probe_query *query);
