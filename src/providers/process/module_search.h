/* Finds the modules of a process that a description names, and makes sites in them. */
#pragma once

#include "base/text.h"
#include "providers/provider.h"
#include "target/process/process.h"
#include "target/space.h"

/* Appends the modules in which probes can be put and which `pattern` names. libc.so.6 is also libc.so and libc, and
 * the program is also a.out. A file that is mapped twice comes once. */
void find_modules(struct process *process, const char *pattern, struct arena *arena, struct modules *out);
/* The same, within what the catalog is confined to. */
void search_modules(const struct provider_context *context, struct process *process, const char *pattern,
                    struct arena *arena, struct modules *out);

/* Says why `pattern` names no module. */
const char *advise_on_module(struct provider_context *context, struct process *process, const char *pattern);

/* A site at `address`, as the file has it, with the members that depend on its role left zero. */
struct site instruction_site_at(struct provider_context *context, const struct process *process,
                                const struct module *module, uint64_t address);
