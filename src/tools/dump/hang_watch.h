/* Tells a process that has hung from one that is idle, without stopping it. */
#pragma once

#include "target/snapshot.h"

struct managed_tasks;

enum hang { HANG_NONE, HANG_DEADLOCK, HANG_STALL };

/* Set the first two members, and zero the rest. */
struct hang_watch {
    struct process *process;
    uint64_t limit;          /* in nanoseconds */
    struct table activities; /* by thread id */
    struct arena arena;
    uint64_t next_sample, next_search;
    bool was_still;              /* no thread had run for the limit, at the last sample */
    unsigned suspicion;          /* how many searches in a row have found a stall */
    struct managed_tasks *tasks; /* at the last look; or NULL */
    uint64_t next_look;
    unsigned task_suspicion;    /* how many looks in a row have found them hung */
    struct seen_wait seen_wait; /* that was the cause, if a lock has held one up */
};

/* Call it often. It looks only when that is due. */
enum hang hang_watch_check(struct hang_watch *watch);
void hang_watch_free(struct hang_watch *watch);
