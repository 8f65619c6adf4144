/* The processes of -p. Weeks may pass before a worker opens them, and by then an id may be another process's. */
#pragma once

#include "tools/targets.h"
#include "trace/request.h"

/* A zeroed one has no target. */
struct served_targets {
    struct targets targets;
    int *descriptors; /* for each id; readable once its process has ended */
    struct arena arena;
};

MUST_CHECK struct error *served_targets_open(const struct trace_request *request, struct served_targets *out);
void served_targets_close(struct served_targets *served);

/* Without those that have ended. */
struct targets served_targets_left(const struct served_targets *served, struct arena *arena);
/* Takes those out of a request with the same targets. Fails if $target is one of them. */
MUST_CHECK struct error *served_targets_prune(const struct served_targets *served, struct trace_request *request);
