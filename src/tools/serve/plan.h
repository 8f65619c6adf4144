/* What fathom serve is asked to do. */
#pragma once

#include "tools/serve/listener.h"
#include "trace/request.h"

struct serve_plan {
    /* Reads the scripts afresh, into `arena`. The request has no command among its targets, and may have no script. */
    struct error *(*load)(void *context, struct arena *arena, struct trace_request *out);
    void *context;
    /* Prints and frees an error, which may be NULL, and gives the status to exit with. */
    int (*fail)(struct error *error);
    struct warner warner;

    const struct listen_address *address; /* or NULL */
    const char *text_file;                /* or NULL */
    uint64_t text_file_period, expiry;    /* in nanoseconds */
    uint64_t duration;                    /* 0 for no limit */
    uint64_t rate;                        /* of profiles */
};
