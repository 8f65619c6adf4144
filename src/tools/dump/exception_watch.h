/* Stops a thread at an exception.
 *
 * The process is under ptrace, as it is for a crash. A probe sends the thread a signal, at which it stops, and reports
 * the exception. The signal is then dropped. It is one that a process ignores unless it asks for it, and the probes are
 * the kernel's, so nothing is left to harm the process if Fathom is killed at any moment. */
#pragma once

#include "target/ptrace/freeze.h"
#include "tools/dump/exception_probes.h"

/* Set the first two members, and zero the rest. */
struct exception_watch {
    struct wanted_exceptions wanted;
    const struct targets *targets;
    struct exit_check check;
    bool is_on;
    int channel;
    struct table reports; /* the latest of each thread */
    struct table starts;  /* by process: when it last came under ptrace */
    struct arena arena;
};

/* Before any target runs under ptrace. `first` is the command's process or the only one; or NULL. */
MUST_CHECK struct error *exception_watch_start(struct exception_watch *watch, struct process *first,
                                               const struct warner *warner);
/* Returns once the probes are gone. */
void exception_watch_end(struct exception_watch *watch);

/* For a process that has just been frozen so as to be watched, or NULL for one that is watched from birth: `base`, and
 * a check of its signals too. */
const struct exit_check *exception_watch_check(struct exception_watch *watch, struct process *process,
                                               const struct exit_check *base);
/* What the freeze has stopped for, now that all threads have; or zeros. */
struct raised exception_watch_cause(struct exception_watch *watch, struct process *process,
                                    const struct freeze *freeze);
