/* Writes a core of a live process, which then goes on. */
#pragma once

#include "diagnose/trigger.h"

struct dump_request {
    const char *path;
    bool is_small;
    struct triggers triggers;
    struct warner warner;
};

struct dump_result {
    enum dump_reason reason;
    int signal; /* of a crash */
    size_t threads;
    uint64_t size, stored; /* the file's length, and what it takes on the disk */
    uint64_t pause;        /* nanoseconds */
};

/* The core is private to the caller, and has its name only once it is whole. The process is let go whatever happens. */
MUST_CHECK struct error *dump_process(struct process *process, const struct dump_request *request,
                                      struct dump_result *out);
