/* A snapshot of a running process. */
#pragma once

#include "target/ptrace/freeze.h"
#include "target/snapshot.h"

enum snapshot_depth {
    SNAPSHOT_PLAIN,
    SNAPSHOT_FOR_DUMP, /* also what each region holds, for which the kernel walks the page tables */
};

/* Memory is read on demand, so the snapshot is of one moment only for as long as `freeze` lasts. Without a freeze the
 * process is not disturbed at all, but registers are known only for its sleeping threads. */
MUST_CHECK struct error *live_snapshot_take(struct process *process, const struct freeze *freeze,
                                            enum snapshot_depth depth, struct snapshot **out);
/* One that only reads memory, and is quick to make: it knows no regions and no registers. */
struct snapshot *live_snapshot_of_memory(struct process *process);
