/* What the providers of probes in a process have in common. */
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

/* Gathers what a description matched but cannot probe, for one line to the user. A zeroed one is empty. */
struct omissions {
    size_t count;
    struct text examples;
};

/* `name` is within `module`, or NULL for all of it. Each thing is told of once in a run. */
void omissions_add(struct omissions *omissions, struct provider_context *context, const struct module *module,
                   const char *name, const char *reason);
/* Tells the user, and leaves `omissions` empty. */
void omissions_report(struct omissions *omissions, struct provider_context *context, const char *provider);
