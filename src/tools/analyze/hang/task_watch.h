/* Looks at the tasks of a live process before it is stopped. That shows who has waited all the while, and keeps the
 * stop short. */
#pragma once

#include "managed/runtimes.h"

struct task_watch {
    struct managed_tasks *last; /* NULL if the process has none */
    enum task_search search;
    bool is_worth_searching; /* again, while the process is stopped */
};

/* Takes longer, by up to TASK_LONG_WAIT, while any task stays in a wait for a lock. */
void task_watch_run(struct process *process, struct task_watch *out);
void task_watch_free(struct task_watch *watch);
