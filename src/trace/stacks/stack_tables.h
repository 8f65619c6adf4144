/* All that a run does for stacks and user addresses: it keeps the tables of probe/stacks.h filled, and turns what the
 * probes record into locations, which can be named at any later time. */
#pragma once

#include "consume/aggregates.h"
#include "engine/engine.h"
#include "trace/host.h"
#include "trace/stacks/imprecision.h"

struct stack_tables;

/* Adds the tables to the compilation's data, so it comes before the engines, which will be in `engines`. Gives NULL for
 * a program that needs none; the other functions accept that. */
struct stack_tables *stack_tables_create(const struct plan *plan, const struct host *host,
                                         const struct engines *engines);
/* Once the engines exist. `*wakeups` is a descriptor that is readable when stack_tables_serve() has work, or -1. */
MUST_CHECK struct error *stack_tables_start(struct stack_tables *tables, int *wakeups);
void stack_tables_destroy(struct stack_tables *tables);

/* Supplies what probes have asked for. It is quick when they have asked for nothing. */
void stack_tables_serve(struct stack_tables *tables);
/* For a process of the process engine that is new or has new modules, before it goes on. */
void stack_tables_update(struct stack_tables *tables, struct process *member);
/* Follows processes_refresh(), every second. It frees the locations that `aggregates` does not hold. */
void stack_tables_review(struct stack_tables *tables, const struct aggregates *aggregates);

/* The same event, with locations for its user addresses. Each result is valid until the next call of its function. */
const struct firing *stack_tables_locate_firing(struct stack_tables *tables, const struct firing *firing);
const struct aggregate_delta *stack_tables_locate_key(struct stack_tables *tables, const struct aggregate_delta *delta);
struct imprecision stack_tables_imprecision(const struct stack_tables *tables);
