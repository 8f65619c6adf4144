/* The processes that a dump of many waits on, as they come and go. */
#pragma once

#include "base/table.h"
#include "tools/dump/hang_watch.h"
#include "tools/dump/trigger.h"
#include "tools/targets.h"

struct watched_process {
    struct process *process;
    struct freeze *freeze; /* while it is watched for a crash */
    struct hang_watch hang;
    bool is_being_dumped, has_been_dumped;
    bool is_dropped; /* it has been let go, and the next sweep frees it */
};

/* Set the first four members, and zero the rest. */
struct watched_processes {
    const struct targets *targets;
    const struct triggers *triggers;
    const struct warner *warner;
    struct processes *processes;

    VECTOR_OF(struct watched_process *);
    struct table by_id;
    bool has_crash;      /* set when one is seen, and the caller's to clear */
    size_t seen_count;   /* of all that there have been */
    size_t barred_count; /* of those that the user may not trace */
    struct ids roots;
    struct table passed_over;
    uint64_t next_search, next_sample;
    struct arena arena;
};

/* Starts the command or opens the ids, and finds the rest that there are now. */
MUST_CHECK struct error *watched_processes_start(struct watched_processes *watched);
/* Lets them all go. A command that has begun to run is left running. */
void watched_processes_end(struct watched_processes *watched);

/* Call it on SIGCHLD. It may add to the list, but frees nothing. It never waits. */
void watched_processes_serve(struct watched_processes *watched);
/* Forgets those that have ended, and when that is due looks for new ones. */
void watched_processes_review(struct watched_processes *watched);

/* Whether a child is under our ptrace that has yet to stop for the first time. */
bool watched_processes_await_child(const struct watched_processes *watched);

/* A process can change its name, and be moved to another cgroup. */
bool watched_processes_still_want(const struct watched_processes *watched, const struct watched_process *member);
void watched_processes_drop(struct watched_processes *watched, struct watched_process *member);
/* After a dump, which has taken its freeze. One that has crashed is dropped. */
void watched_processes_go_on(struct watched_processes *watched, struct watched_process *member, bool has_crashed);
