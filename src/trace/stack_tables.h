/* Keeps the tables of probe/stacks.h filled: for the run's own processes from the start, and for other processes and
 * late libraries once a probe has met them. */
#pragma once

#include "engine/engine.h"
#include "trace/host.h"

struct stack_tables;

/* Adds the tables to the compilation's data, so it comes before the engines, which will be in `engines`. Gives NULL for
 * a program that takes no stacks; the other functions accept that. */
struct stack_tables *stack_tables_create(struct compilation *compilation, const struct host *host,
                                         const struct engines *engines);
void stack_tables_destroy(struct stack_tables *tables);

/* Supplies what probes have asked for. It is quick when they have asked for nothing. */
void stack_tables_serve(struct stack_tables *tables);
/* Follows processes_refresh(), which may have found that a library has taken another's place. */
void stack_tables_refresh(struct stack_tables *tables);
/* The same for one member. */
void stack_tables_update(struct stack_tables *tables, struct process *member);
