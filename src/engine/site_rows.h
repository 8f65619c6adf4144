/* Writes what a probe needs to know of its site, struct rt_site and what that leads to, into linear memory. */
#pragma once

#include "engine/plan.h"

/* Returns the row's offset. It says nothing of where its module is loaded, so all who load that share it. */
uint32_t site_row_add(const struct plan *plan, const struct instruction_site *site, const struct enabled_probe *enabled,
                      uint32_t next);

/* The label of a value that one of the probes may read from a vector register; or NULL. With `is_whole`, structs do not
 * count, since a clause may want only their other members. */
const char *site_rows_find_vector(const struct plan *plan, const struct enabled_probes *probes, bool is_whole);
