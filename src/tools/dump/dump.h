/* Writes a core of a live process, which then goes on. */
#pragma once

#include "tools/dump/core_copy.h"
#include "tools/dump/trigger.h"

struct dump_request {
    const char *path;
    bool is_small;
    bool is_at_probe; /* it was stopped by SIGSTOP for this dump, which it should not notice */
    struct triggers triggers;
    struct warner warner;
    struct meanwhile meanwhile;
};

struct dump_result {
    enum dump_reason reason;
    int signal;           /* of a crash */
    const char *language; /* of the process's runtime; or NULL */
    size_t threads;
    uint64_t size, stored; /* the file's length, and what it takes on the disk */
    uint64_t pause;        /* nanoseconds */
};

/* The core is private to the caller, and gets its name only once it is complete. The process is let go whatever
 * happens. */
MUST_CHECK struct error *dump_process(struct process *process, const struct dump_request *request,
                                      struct dump_result *out);

/* The same for a process that the caller has frozen. This destroys the freeze. */
MUST_CHECK struct error *dump_at_moment(struct process *process, const struct dump_request *request,
                                        const struct dump_moment *moment, struct dump_result *out);

/* The first of STEM.PID, STEM.PID.1 and so on that is free. */
const char *dump_unused_path(const char *stem, pid_t id, struct arena *arena);

/* The D action: dumps a process that its probe has stopped, and continues it whatever happens. Without `path`, it takes
 * the first of core.PID, core.PID.1 and so on that is free. */
MUST_CHECK struct error *dump_at_probe(pid_t id, const char *path, const struct warner *warner);
