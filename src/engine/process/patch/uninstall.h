/* Takes out of a process all that a run has put in: this run, or one whose tracer was killed. Both are found the same
 * way, by the names of the mappings and by the journal of patches that each run keeps in the process. */
#pragma once

#include "engine/process/patch/trampolines.h"
#include "target/ptrace/inject.h"

#define JOURNAL_MAGIC UINT64_C(0x6c6e726a6d687466)
enum { JOURNAL_VERSION = 1 };
enum { JOURNAL_ROOM = 64 }; /* in the runtime mapping, before the support code */

/* At the start of each mapping of code. The patches follow it, in the order in which they are made. */
struct journal {
    uint64_t magic, version;
    uint64_t size; /* of this mapping, with the private pages after it */
    uint64_t patch_count;
};

/* That of a runtime mapping, which has no patches. Its struct rt_gate follows the mapping, if it has locks. */
struct runtime_mapping_journal {
    struct journal journal;
    uint64_t lock_count;
};

/* What is left of ours in a process. */
struct remains {
    uint64_t size; /* of its mappings */
    size_t patches;
    const char *reason;
    bool is_idle; /* no firing is under way */
};

/* Only one run may patch a process. The lock lasts as long as `*lock` is open. The error's number is EBUSY if another
 * has it. */
MUST_CHECK struct error *uninstall_lock(const struct process *process, int *lock);

/* For runs that put uprobes in the process, of which there may be several: no run can patch it meanwhile. */
MUST_CHECK struct error *uninstall_keep_out(const struct process *process, int *lock);

/* Whether there is anything of ours in the process, or that cannot be told. */
bool uninstall_is_needed(const struct process *process);

/* With the lock held: puts every byte back, and unmaps our memory once nothing will go on in it. What has to stay is
 * for the next run to try again. After an error, `*out` is as of the last look, and is zeroes if there was none. */
MUST_CHECK struct error *uninstall(struct process *process, struct remains *out);
/* For a process in which one firing waits for the tracer, and must not go on before our memory has gone. */
struct waiter {
    /* Called once the patches are gone and no other firing is left. False if it could not end this one just now. */
    bool (*end_firing)(const struct injector *injector, const void *context);
    const void *context;
};

MUST_CHECK struct error *uninstall_with_waiter(struct process *process, struct waiter waiter);
/* The same for the trampolines of one module, which are mapped at `start`. */
MUST_CHECK struct error *uninstall_area(struct process *process, uint64_t start);

/* Between two stops that belong together: gives the process time to catch up. */
void let_process_run(const struct process *process);
