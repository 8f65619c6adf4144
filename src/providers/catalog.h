/* All the probes that could be enabled. Providers make probes only when a description asks for them. */
#pragma once

#include "base/error.h"
#include "providers/pattern.h"
#include "providers/probe.h"
#include "providers/scope.h"

struct catalog;
struct kernel_image;

/* Both must outlive the catalog. A description such as pid123 adds its set to `sets`. */
struct catalog *catalog_create(struct process_sets *sets, struct kernel_image *kernel, struct warner warner);
void catalog_destroy(struct catalog *catalog);

/* For the descriptions that are matched from now on. */
void catalog_set_options(struct catalog *catalog, struct match_options options);

/* Which processes a description is about. */
MUST_CHECK struct error *catalog_find_scope(const struct catalog *catalog, const char *provider, struct arena *arena,
                                            struct scope *out);
/* As catalog_match(), in one file that a member of the scope has. */
MUST_CHECK struct error *catalog_match_in(struct catalog *catalog, const struct probe_name *pattern,
                                          const struct scope *scope, struct set_file file, struct arena *arena,
                                          struct probes *out);
/* Copies the name of another catalog's probe into a new probe of this one, which has its own id and no sites. */
const struct probe *catalog_keep_name(struct catalog *catalog, const struct probe *probe);

/* Appends the probes that match, each once. Fields of `pattern` are globs, and "" matches anything. The same probe
 * is always the same pointer, valid as long as the catalog. No match is not an error. */
MUST_CHECK struct error *catalog_match(struct catalog *catalog, const struct probe_name *pattern, struct arena *arena,
                                       struct probes *out);

/* The same for probes that will exist later, such as those of a kernel module that is not loaded. */
MUST_CHECK struct error *catalog_anticipate(struct catalog *catalog, const struct probe_name *pattern,
                                            struct arena *arena, struct probes *out);

/* The probe with this id, or NULL. Only probes that exist without being asked for keep their ids between runs. */
MUST_CHECK struct error *catalog_find(struct catalog *catalog, uint32_t id, const struct probe **out);

/* Says why nothing matches `pattern`. */
struct mismatch catalog_explain(struct catalog *catalog, const struct probe_name *pattern);
