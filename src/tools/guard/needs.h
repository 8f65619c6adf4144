/* Which of the guard library's needs a seccomp filter forbids, as bits of `enum guard_need`; and which programs can
 * install a filter without the library's knowledge. */
#pragma once

#include "base/table.h"
#include "target/process/seccomp.h"

unsigned guard_needs_forbidden_by(const struct seccomp_filters *filters);
/* By the filter that a stopped thread is about to install: `filter` is as guard_filter_of() gives it. */
unsigned guard_needs_forbidden_by_next(pid_t thread, uint64_t filter);
/* By the tracer's own filters, which it cannot read. It makes the calls in a child, so it must have no other. */
unsigned guard_needs_forbidden_here(void);

/* What is known of files. A zeroed one is empty. */
struct bare_call_cache {
    struct table files;
    struct arena arena;
};

struct code_scan {
    bool is_unknown;
    bool has_bare_calls; /* code that the library does not stand in front of may call seccomp() or prctl() */
    bool locks_all;      /* a module imports mlockall() */
};

/* Of a stopped thread's process. */
struct code_scan guard_needs_examine(pid_t thread, struct bare_call_cache *cache);
