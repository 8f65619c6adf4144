/* Finds where the functions of a flow are defined. Their files are held open until the run is over, so that DWARF is
 * read only for those that were called, and while no buffer waits. A zeroed `struct function_sources` is empty. */
#pragma once

#include "base/error.h"
#include "consume/calls/routines.h"
#include "providers/probe.h"

struct function_sources {
    struct code_files *files;
    struct table functions;
    struct arena arena;
};

/* `address` is the file's own. Probes other than entries are passed over. */
void function_sources_add(struct function_sources *sources, const struct probe *probe, const struct module *module,
                          uint64_t address);
/* `routine_of` gives NULL for a probe that has not fired. */
void function_sources_find(struct function_sources *sources, struct routines *routines,
                           const struct routine *(*routine_of)(void *context, const struct probe *probe), void *context,
                           const struct warner *warner);
/* Before the trace is closed. */
void function_sources_free(struct function_sources *sources);
