/* Waits for the moment at which a process should be dumped. */
#pragma once

#include "base/clock.h"
#include "target/ptrace/freeze.h"
#include "target/snapshot.h"

#define TRIGGER_STOP_TIMEOUT (2 * SECOND)

struct exception_watch;
struct hang_watch;

/* Any that are set can fire. With none, the moment is now. */
struct triggers {
    bool on_crash;
    uint64_t hang;                      /* nanoseconds for which it has hung */
    uint64_t memory;                    /* resident bytes */
    uint64_t duration;                  /* after which to give up; 0 for never */
    struct exception_watch *exceptions; /* or NULL; it needs `on_crash` */
};

enum dump_reason {
    DUMP_ON_REQUEST,
    DUMP_ON_CRASH,
    DUMP_ON_DEADLOCK,
    DUMP_ON_STALL,
    DUMP_ON_MEMORY,
    DUMP_ON_THROWN,
    DUMP_ON_UNHANDLED
};

struct dump_moment {
    enum dump_reason reason;
    struct freeze *freeze; /* for the caller to destroy, even after a failure */
    uint64_t stopped_at;
    struct seen_wait seen_wait;
    struct raised raised;
};

static inline bool trigger_is_set(const struct triggers *triggers)
{
    return triggers->on_crash || triggers->hang || triggers->memory;
}

/* Some runtimes exit after a crash, with no signal. */
extern const struct exit_check trigger_exit_check;

/* For a moment whose freeze is complete: notes the exception, if it was one that stopped the process. */
void trigger_note_exception(const struct triggers *triggers, struct process *process, struct dump_moment *moment);
/* Whether the process of `hang` has grown or hung. */
bool trigger_is_met(const struct triggers *triggers, struct hang_watch *hang, enum dump_reason *reason);
/* Fails if ptrace would change what the process does. */
MUST_CHECK struct error *trigger_check_watchable(struct process *process, const struct triggers *triggers);
/* For a watched process that is stopped at an exec: why its new program must be let go, or NULL. */
const char *trigger_obstacle_at_exec(struct process *process);

/* Returns with the process frozen. Fails if it ends first, or on SIGINT, SIGTERM or the end of the duration. A held
 * process is released. Only waiting for a crash keeps the process under ptrace. `warner` hears when the wait starts. */
MUST_CHECK struct error *trigger_await(struct process *process, const struct triggers *triggers,
                                       const struct warner *warner, struct dump_moment *out);
