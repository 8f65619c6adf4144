/* Matches the script's descriptions against the libraries that processes load once tracing has begun, and the programs
 * that they and their children run. */
#pragma once

#include "trace/stack_tables.h"
#include "trace/state.h"

struct latecomers;

/* Adds to the plan a stand-in for each description that may come to match more. */
void latecomers_foresee(struct trace *trace);

/* Once the engines are made. `stack_tables` may be NULL. */
struct latecomers *latecomers_create(struct trace *trace, struct stack_tables *stack_tables);
void latecomers_destroy(struct latecomers *latecomers);

/* Readable when a process waits for latecomers_serve(); or -1. */
int latecomers_descriptor(const struct latecomers *latecomers);
void latecomers_serve(struct latecomers *latecomers);
/* Now and then, and at the end: tells the user what has gone untraced. */
void latecomers_review(struct latecomers *latecomers);
/* How many of the children that are followed still run. */
size_t latecomers_count(struct latecomers *latecomers);
