/* Looks at a live Go process before it is stopped. That shows who has waited all the while, and keeps the stop short.
 */
#pragma once

#include "managed/go/goroutines.h"

struct go_watch {
    struct go_process *last; /* NULL if the process has no Go in it */
    enum go_search search;
    bool is_worth_searching; /* again, while the process is stopped */
};

/* Takes longer, by up to GO_LONG_WAIT, while any goroutine stays in a wait for a lock. */
void go_watch_run(struct process *process, struct go_watch *out);
void go_watch_free(struct go_watch *watch);
