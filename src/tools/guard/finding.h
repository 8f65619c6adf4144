/* What the guard library knows of a crash: which block was misused, and who allocated and freed it. */
#pragma once

#include "tools/analyze/backtrace.h"
#include "tools/analyze/crash/crash.h"

struct block_event {
    pid_t thread; /* 0 if it has not happened */
    struct backtrace backtrace;
};

struct guard_finding {
    bool is_trap; /* the library stopped the program, and no fault did */
    bool has_block;
    uint64_t start, size;
    int64_t offset;   /* of the address that was misused */
    bool is_deferred; /* a pattern was found changed, some time after the action */
    struct block_event allocation, release;
};

/* Whether the signal of the snapshot is the library's doing. Reads no DWARF. */
bool guard_has_finding(struct snapshot *snapshot);
/* If it is, this also rewrites the verdict and the action in `crash`. All lives in the snapshot's arena. */
struct guard_finding guard_finding_examine(struct snapshot *snapshot, const struct stack *stack, struct crash *crash);
