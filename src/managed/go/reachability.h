/* Finds the goroutines that can never be woken, because nothing that can still run has their channel or lock. */
#pragma once

#include "managed/go/process.h"

/* Marks those as stuck, notes who waits on whom, and sets the outcome of the search. */
void go_reachability_search(struct managed_tasks *process, const struct task_request *request);
