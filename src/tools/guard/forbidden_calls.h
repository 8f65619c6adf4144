/* Which of the guard library's needs a seccomp filter forbids, as bits of `enum guard_need`. */
#pragma once

#include "target/process/seccomp.h"

unsigned guard_needs_forbidden_by(const struct seccomp_filters *filters);
/* By the filter that a stopped thread is about to install: `filter` is as guard_filter_of() gives it. */
unsigned guard_needs_forbidden_by_next(pid_t thread, uint64_t filter);
/* By the tracer's own filters, which it cannot read. It makes the calls in a child, so it must have no other. */
unsigned guard_needs_forbidden_here(void);
