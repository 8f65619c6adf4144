/* Copies a live process's memory in one short stop, so that its heap can be read while it runs on. The copy is a
 * nameless file on a disk, which takes none of the process's memory or of ours, and goes when the snapshot does. */
#pragma once

#include "managed/heap.h"

/* The process must outlive the snapshot, which reads like a core. The copy is put off for as long as `reader` finds the
 * heap unsettled, until `deadline` by clock_now(). `*pause` gains the nanoseconds for which the process was stopped. */
MUST_CHECK struct error *memory_copy_take(struct process *process, const struct heap_reader *reader, uint64_t deadline,
                                          struct snapshot **out, uint64_t *pause);
