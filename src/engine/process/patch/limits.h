/* Keeps our memory from counting against what a process is allowed. */
#pragma once

#include "target/process/process.h"

#include <sys/resource.h>

enum { LIMIT_ADDRESS_SPACE, LIMIT_DATA, LIMIT_LOCKED, LIMIT_KINDS };

/* What has been done to a process's limits. A zeroed one has nothing. */
struct raised_limits {
    struct raised_limit {
        struct rlimit own, raised; /* the second is zeroes if it has not been raised */
    } kinds[LIMIT_KINDS];
};

/* Fails, naming it, if the process has a limit on its address space or on its data. */
MUST_CHECK struct error *limits_check_none(const struct process *process);
bool limits_has_locked_memory(const struct process *process);
/* Fails if `more` mappings would bring the process near the kernel's limit on their number. */
MUST_CHECK struct error *limits_check_mappings(const struct process *process, size_t mappings, size_t more);

/* Adds `size` to a limit, unless that has been done or there is none. Only root can go above a hard limit. */
MUST_CHECK struct error *limits_raise(const struct process *process, struct raised_limits *limits, unsigned kind,
                                      uint64_t size);
/* Puts back those that the process has not set since. */
void limits_restore(const struct process *process, const struct raised_limits *limits);
