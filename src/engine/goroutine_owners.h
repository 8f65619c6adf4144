/* Prepares a run for goroutines to own self-> variables: see probe/goroutine.h. */
#pragma once

#include "engine/plan.h"
#include "providers/catalog.h"

/* Does nothing unless the program has a use for goroutines, and may meet some. Call it once the plan has all that it
 * awaits. */
void goroutine_owners_plan(struct plan *plan, const struct process_sets *sets);

/* The end of goroutines is watched in each file that has a probe. This adds a hidden one to the processes of Go that
 * have none, as in a script of system calls. */
MUST_CHECK struct error *goroutine_owners_watch_ends(struct plan *plan, const struct process_sets *sets,
                                                     struct catalog *catalog);

/* The offset of the file's rt_go_layout; or 0 if it is not Go's, or the plan has no use for it. */
uint32_t goroutine_owners_layout(const struct plan *plan, const struct module *module);

/* The site at which the goroutines of a file end. False if there is none, or no use for it. */
bool goroutine_owners_end_site(const struct plan *plan, const struct site_file *file, struct instruction_site *out);
