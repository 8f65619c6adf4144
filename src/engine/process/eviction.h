/* Takes out of a process all that a run has put in: this run, or one whose tracer was killed. Both are found the same
 * way, by the names of the mappings and by the journal of patches that each run keeps in the process. */
#pragma once

#include "engine/process/trampolines.h"
#include "target/inject.h"

#define JOURNAL_MAGIC UINT64_C(0x6c6e726a6d687466)
enum { JOURNAL_VERSION = 1 };

/* At the start of each mapping of code. The patches follow it, in the order in which they are made. */
struct journal {
    uint64_t magic, version;
    uint64_t size; /* of this mapping, with the private pages after it */
    uint64_t patch_count;
};

/* Only one run may patch a process. The lock lasts as long as `*lock` is open. The error's number is EBUSY if another
 * has it. */
MUST_CHECK struct error *eviction_lock(const struct process *process, int *lock);

/* For runs that put uprobes in the process, of which there may be several: no run can patch it meanwhile. */
MUST_CHECK struct error *eviction_keep_out(const struct process *process, int *lock);

/* Whether there is anything of ours in the process, or that cannot be told. */
bool eviction_is_needed(const struct process *process);

/* With the lock held: puts every byte back, and unmaps our memory once no thread is in it. If one stays there, so does
 * the memory, for the next run to try again. */
MUST_CHECK struct error *evict(struct process *process);
/* The same for the trampolines of one module, which are mapped at `start`. */
MUST_CHECK struct error *evict_wing(struct process *process, uint64_t start);
