/* Answers the checker's questions on a traced program's parameters and variables: see lang/environment.h. */
#pragma once

#include "types/dwarf_types.h"

struct processes;

/* These two are for a probe that has a module. */
bool source_argument_describe(struct dwarf_types *types, const struct probe *probe, size_t index,
                              struct argument_types *out);
bool source_local_describe(struct dwarf_types *types, const struct probe *probe, const char *name,
                           struct argument_types *out);

struct program_global source_global_find(struct dwarf_types *types, const struct processes *processes,
                                         const struct probe_handles *probes, const char *module, const char *name);
