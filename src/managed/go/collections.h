/* When the latest collections ended. They are all that dates a goroutine's wait.
 *
 * The first collection that finds a goroutine waiting stamps it with the time at which the collection before stopped
 * marking. The wait began after that, or about then, and before the end of the collection that found it. */
#pragma once

#include "managed/go/runtime.h"

enum { GO_KEPT_COLLECTIONS = 256 };

struct go_collections {
    struct {
        uint64_t end;             /* by the process's CLOCK_MONOTONIC */
    } items[GO_KEPT_COLLECTIONS]; /* the oldest first */
    size_t count;
};

/* None, if they cannot be read. */
void go_collections_read(const struct go_runtime *runtime, struct go_collections *out);
/* A time by which a wait with this stamp had surely begun; or 0. */
uint64_t go_collections_date(const struct go_collections *collections, uint64_t stamp);
