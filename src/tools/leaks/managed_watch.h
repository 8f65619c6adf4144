/* Reads the managed heaps of a run's processes from time to time. Start from one with only `run` set. */
#pragma once

#include "tools/leaks/heap_snapshot.h"
#include "tools/script_run.h"

struct managed_watch {
    struct script_run *run;
    struct processes *processes;
    struct {
        VECTOR_OF(struct watched_heap *);
    } heaps;
    bool has_begun;
    uint64_t next_look; /* that nobody has asked for, from the start of the run */
    uint64_t pause;     /* the longest of the last such look */
    struct arena arena;
};

void managed_watch_free(struct managed_watch *watch);

/* Call it often. It takes the first look; and since a command's heap goes when it ends, it looks at that now and then.
 */
void managed_watch_tend(struct managed_watch *watch, uint64_t elapsed);
/* Gives `out` each heap as it is now, and how it has grown since the start. Returns how they have grown since the last
 * call. All that lasts until the next call of any function, and no longer than `out`. */
struct censuses managed_watch_take(struct managed_watch *watch, uint64_t elapsed, bool is_last,
                                   struct heap_snapshot *out);

/* Whether one of these modules has a runtime whose frames jstack() shows, or is about to load one. */
bool managed_frames_are_expected(const struct modules *modules);
