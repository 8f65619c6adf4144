/* Waits for the moment at which a process should be dumped. */
#pragma once

#include "target/ptrace/freeze.h"

/* Any that are set can fire. With none, the moment is now. */
struct triggers {
    bool on_crash;
    uint64_t hang;     /* nanoseconds for which it has hung */
    uint64_t memory;   /* resident bytes */
    uint64_t duration; /* after which to give up; 0 for never */
};

enum dump_reason { DUMP_ON_REQUEST, DUMP_ON_CRASH, DUMP_ON_DEADLOCK, DUMP_ON_STALL, DUMP_ON_MEMORY };

struct dump_moment {
    enum dump_reason reason;
    struct freeze *freeze; /* for the caller to destroy, even after a failure */
    uint64_t stopped_at;
};

/* Returns with the process frozen. Fails if it ends first, or on SIGINT, SIGTERM or the end of the duration. A held
 * process is released. Only waiting for a crash keeps the process under ptrace. `warner` hears when the wait starts. */
MUST_CHECK struct error *trigger_await(struct process *process, const struct triggers *triggers,
                                       const struct warner *warner, struct dump_moment *out);
