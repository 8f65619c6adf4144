/* The runtime's pending timers, which can end a wait when no goroutine could. */
#pragma once

#include "managed/go/process.h"
#include "managed/go/slice.h"

/* Marks the goroutines that a timer will wake, and notes a standstill. Reads nothing if neither can be. */
void go_timers_examine(struct managed_tasks *process, struct page_cache *memory);
