/* The source lines of a stopped kernel's modules, from those of their files that are at hand and are of the same build.
 */
#pragma once

#include "image/kernel/module_lines.h"
#include "target/kernel/stopped/stopped_kernel.h"

struct module_sources {
    struct stopped_kernel *kernel;
    struct strings folders; /* which are searched before the working directory */
    struct warner warner;
    struct table by_name;
    struct arena arena;
};

void module_sources_free(struct module_sources *sources);

/* NULL if there are none. They last until the list of modules changes. */
struct module_lines *module_sources_lines(struct module_sources *sources, const struct loaded_module *module);
/* Empty if nothing is known. */
struct source_position module_sources_at(struct module_sources *sources, uint64_t address, struct arena *arena);
/* The text of that line, which is not trusted; or NULL. */
const char *module_sources_text(const struct source_place *place, struct arena *arena);
