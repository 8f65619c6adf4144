/* What each process of the process engine has mapped. Its probes record the number of the list that was in force, and
 * the latest lists are remembered, so that an address is named by the list of its own moment. */
#pragma once

#include "target/symbols/symbolizer.h"
#include "trace/stacks/unwind_tables.h"

struct mapping_lists;
struct process;

/* Before the engines. */
struct mapping_lists *mapping_lists_create(const struct shared_tables *shared, struct symbolizer *symbolizer);
void mapping_lists_destroy(struct mapping_lists *lists);

/* Renews the list of one member, or of all that run. Without `tables`, lists serve only for names. */
void mapping_lists_update(struct mapping_lists *lists, struct unwind_tables *tables, struct process *member);
void mapping_lists_refresh(struct mapping_lists *lists, struct unwind_tables *tables);
/* Looks again at the processes whose probes have met an address that is not in their list. */
void mapping_lists_serve(struct mapping_lists *lists, struct unwind_tables *tables);

/* The file that has an address in the list with this number, or NULL. `*own_address` is the file's. */
struct code_file *mapping_lists_find(const struct mapping_lists *lists, uint32_t number, uint64_t address,
                                     uint64_t *own_address);
