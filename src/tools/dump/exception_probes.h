/* The D program that signals a thread at an exception, and the process that runs it. */
#pragma once

#include "target/snapshot.h"
#include "tools/targets.h"

enum { EXCEPTION_SIGNAL = SIGURG };

struct wanted_exceptions {
    bool unhandled;
    struct strings types; /* thrown ones */
};

/* What the process sends: first one with no thread, once the probes are on, and then one for each signal. */
struct exception_report {
    uint64_t time;
    pid_t process, thread;
    struct raised raised;
    bool is_handle; /* the address is that of a reference to the exception */
};

MUST_CHECK struct error *exception_type_check(const char *type);
/* Whether the parts of `wanted` between dots are among those of `type`, in order, and both end in the same. */
bool exception_type_matches(const char *wanted, const char *type);

const char *exception_probes_script(const struct wanted_exceptions *wanted, const struct targets *targets,
                                    struct arena *arena);
/* Returns once the probes are on. The process is not the caller's child, and ends when `*channel` is shut or closed.
 * `launched` is the command's process, if the targets have one. */
MUST_CHECK struct error *exception_probes_start(const struct wanted_exceptions *wanted, const struct targets *targets,
                                                pid_t launched, const struct warner *warner, int *channel);
