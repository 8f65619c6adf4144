/* Finds the modules that a description names, and makes sites in them. */
#pragma once

#include "base/text.h"
#include "providers/provider.h"
#include "target/process/process.h"
#include "target/space.h"

/* libc.so.6 is also libc.so and libc, and the program is also a.out. A pattern with a slash is of the whole path, or is
 * any path of the same file. */
bool module_matches(const struct module *module, const char *pattern, struct arena *arena);
/* Those of the search's files that its pattern names. */
struct set_files search_modules(const struct search *search, struct arena *arena);

/* For a provider whose probes belong to a module and to no function. `list` is called once for each file, and the
 * provider's state is the cache. */
typedef void module_probe_lister(struct provider_context *context, const struct set_file *file, struct probes *out);
const struct probes *module_probes_of(struct provider_context *context, const struct set_file *file,
                                      module_probe_lister *list);
/* No wildcard matches such a provider: its probes are at the same instructions as those of pid. */
void module_probes_match(struct provider_context *context, struct search *search, const char *provider,
                         module_probe_lister *list);

/* Says why the pattern names no module. */
const char *advise_on_module(struct provider_context *context, const struct search *search);

/* A site at `address`, as the file has it, with the members that depend on its role left zero. */
struct site instruction_site_at(struct provider_context *context, const struct set_file *file, uint64_t address);
