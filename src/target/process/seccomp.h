/* What a thread's seccomp filters would do to a system call. A filter is a small program, so it is read and run. */
#pragma once

#include "base/arena.h"

#include <linux/filter.h>
#include <stdbool.h>
#include <sys/types.h>

/* In `unknown`, a bit for each argument and this for the place. */
enum { SYSTEM_CALL_ANY_ARGUMENTS = 0x3f, SYSTEM_CALL_ANY_PLACE = 0x40 };

/* A 64-bit call. */
struct system_call {
    uint32_t number;
    uint64_t arguments[6];
    uint64_t place;   /* the address after its instruction */
    unsigned unknown; /* which of those may have any value */
};

/* A call that would only fail, or wait for a supervisor, is forbidden too. */
enum seccomp_verdict { SECCOMP_ALLOWS, SECCOMP_FORBIDS, SECCOMP_UNKNOWN };

struct seccomp_program {
    const struct sock_filter *instructions;
    size_t count;
};

/* The program need not be valid. One that allows the call only for some of the unknown values forbids it. */
enum seccomp_verdict seccomp_run(struct seccomp_program program, const struct system_call *call);

/* All that confines one thread. A zeroed one allows everything. */
struct seccomp_filters {
    VECTOR_OF(struct seccomp_program);
    size_t unread; /* only root may read a filter, and only if it has none itself */
    bool is_strict;
};

/* `thread` is one that the caller has stopped with ptrace. The programs live in `arena`. */
struct seccomp_filters seccomp_read(pid_t thread, struct arena *arena);
enum seccomp_verdict seccomp_run_all(const struct seccomp_filters *filters, const struct system_call *call);
/* The last two in one. */
enum seccomp_verdict seccomp_judge(pid_t stopped_thread, const struct system_call *call);

/* How many of the process's filters are the tracer's too, because a common ancestor installed them. */
size_t seccomp_count_shared(pid_t process);
