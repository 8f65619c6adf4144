/* What a goroutine waits for. */
#pragma once

#include "managed/go/process.h"
#include "managed/go/slice.h"

/* Completes the new group of which `first` is to be the first member. */
void go_wait_examine(struct managed_tasks *process, const struct managed_task *first);
/* Finds the objects of a goroutine that has its group. */
void go_wait_read_objects(struct managed_tasks *process, struct page_cache *memory, struct managed_task *goroutine);
