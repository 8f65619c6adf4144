/* Takes out of a process all that a run has put in: this run, or one that has ended otherwise. Both are found the
 * same way, by their journals. What belongs to a run that lives stays, and so does what that rests on. */
#pragma once

#include "engine/process/patch/trampolines.h"
#include "target/ptrace/inject.h"

/* What is left of ours in a process. */
struct remains {
    uint64_t size; /* of its mappings */
    size_t patches;
    const char *reason;
    bool is_idle;  /* no firing is under way */
    bool is_borne; /* all that is left is there for another run, and is in order */
};

/* Whether there is anything of any run's in the process, or that cannot be told. */
bool uninstall_is_needed(const struct process *process);

/* With the process locked: puts every byte back, and unmaps our memory once nothing will go on in it. What has to stay
 * is for the next run to try again. `own` is the start of the caller's runtime mapping, or 0. After an error, `*out` is
 * as of the last look, and is zeroes if there was none. */
MUST_CHECK struct error *uninstall(struct process *process, uint64_t own, struct remains *out);
/* For a process in which one firing waits for the tracer, and must not go on before our memory has gone. */
struct waiter {
    /* Called once the patches are gone and no other firing is left. False if it could not end this one just now. */
    bool (*end_firing)(const struct injector *injector, const void *context);
    const void *context;
};

MUST_CHECK struct error *uninstall_with_waiter(struct process *process, uint64_t own, struct waiter waiter);
/* The same for the trampolines of one module, which are mapped at `start`. */
MUST_CHECK struct error *uninstall_area(struct process *process, uint64_t start);

/* Between two stops that belong together: gives the process time to catch up. */
void let_process_run(const struct process *process);
