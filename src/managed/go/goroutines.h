/* Lists the goroutines of a process. */
#pragma once

#include "managed/go/process.h"

/* Each may be left zero. */
struct go_request {
    /* An earlier look at the same process. It tells who has not run since, and spares the reading of their stacks. */
    const struct go_process *earlier;
    const struct stack *thread_stacks; /* one for each thread; NULL if the process has not been stopped */
    uint64_t search_limit;             /* how many bytes may be read to find who can never be woken */
    struct regions *pages_read; /* gains the pages that the same findings would need, other than the snapshot's own */
};

/* NULL if the process has no Go in it. */
struct go_process *go_process_read(struct snapshot *snapshot, const struct go_request *request);
/* For SCOPED. */
void go_process_release(struct go_process **process);
