/* What a goroutine waits for. */
#pragma once

#include "managed/go/process.h"
#include "managed/go/slice.h"

/* Completes the new group of which `first` is to be the first member. */
void go_wait_examine(struct go_process *process, const struct go_goroutine *first);
/* Finds the objects of a goroutine that has its group. */
void go_wait_read_objects(struct go_process *process, struct page_cache *memory, struct go_goroutine *goroutine);
