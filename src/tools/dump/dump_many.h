/* Writes a core of whichever of many processes gives cause; or with no trigger, of each at once. */
#pragma once

#include "tools/dump/dump.h"
#include "tools/targets.h"

struct many_dumps {
    const struct targets *targets;
    struct dump_request request; /* its `path` is the stem for dump_unused_path() */
    uint64_t most_cores;         /* 0 for no limit */
    struct error *(*tell)(void *context, pid_t id, const char *path, const struct dump_result *result);
    void *context;
};

/* Fails unless it has written a core. The caller must have no child. */
MUST_CHECK struct error *dump_many(const struct many_dumps *dumps);
