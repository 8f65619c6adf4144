/* Finds the names of a flow's threads. One that ends tells its name in a record, if the kernel's probes are there. The
 * rest are looked up in /proc. Start from one with only `log` set. */
#pragma once

#include "consume/calls/call_log.h"
#include "consume/event.h"

struct thread_names {
    struct call_log *log;
    struct table by_thread;
    size_t stacks_seen;
    struct arena arena;
};

/* Returns whether the firing is one of flow-thread-names.d, which is no call. */
bool thread_names_take(struct thread_names *names, const struct firing *firing);
/* Looks up the threads that are new in the log, while they live. */
void thread_names_look_up_new(struct thread_names *names);
/* Gives the finished log's stacks the last names of their threads. */
void thread_names_apply(struct thread_names *names);
