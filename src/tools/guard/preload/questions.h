/* What the guard library asks of `fathom guard`, and how the tracer keeps it from calls that a seccomp filter forbids.
 *
 * A question is a system call that does nothing, whose last three arguments are GUARD_ASKING, the question and its
 * argument. The tracer puts the answer in the register of the first of those, so without a tracer nothing happens. If
 * the tracer is watching the thread's system calls, as it does from an exec to the first question, the call is
 * close(-1). Otherwise it is a tgkill() of the thread itself, with a signal that the process ignores. */
#pragma once

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/syscall.h>

#define GUARD_ASKING UINT64_C(0x6b73616d6f687466)

/* Which arguments of the call those are. */
enum { GUARD_PLACE_OF_ANSWER = 3, GUARD_PLACE_OF_QUESTION, GUARD_PLACE_OF_ARGUMENT };

enum guard_question {
    GUARD_MAY_START,    /* the argument is the address of the gate */
    GUARD_WILL_LOAD,    /* new code will run before the next question */
    GUARD_HAS_LOADED,   /* more code is mapped */
    GUARD_WILL_FILTER,  /* the argument is as guard_filter_of() gives it */
    GUARD_LIMITS_SPACE, /* the argument points at the limit that the program asked for, to be restored at an exec */
    GUARD_LIMITS_DATA,
    GUARD_HARD_LIMIT, /* as an earlier program set it; the argument is 0 for RLIMIT_AS and 1 for RLIMIT_DATA */
    GUARD_LET_GO,     /* of the thread with this id, or with 0 of the one that asks, so that another can trace it */
    GUARD_HAS_NO_COUNTERS,
};

/* The library's needs, each a few system calls that tools/guard/forbidden_calls.c lists. An answer has the bits of
 * those that are forbidden. */
enum guard_need {
    NEED_MAP = 1 << 0,
    NEED_UNMAP = 1 << 1,
    NEED_PROTECT = 1 << 2,
    NEED_MARK = 1 << 3,
    NEED_UNLOCK = 1 << 4,
    NEED_LIMITS = 1 << 5,
    NEED_WAIT = 1 << 6,
    NEED_THREAD_ID = 1 << 7,
    NEED_PROBE = 1 << 8,
    NEED_SIGNAL = 1 << 9,
    NEED_CLOSE = 1 << 10,
    NEED_COUNTERS = 1 << 11,
    NEED_ALLOCATOR = 1 << 12, /* what the program's own allocator does to grow and shrink */
    NEED_FIRST_USE = 1 << 13, /* and what it does only once */
    NEED_REDIRECT = 1 << 14,
    NEED_SET_LIMITS = 1 << 15,
};

enum { NEED_COUNT = 16, NEED_ALL = (1 << NEED_COUNT) - 1 };

enum {
    ANSWER_IS_WATCHED = 1 << 16,
    ANSWER_MAY_LOCK = 1 << 17, /* the program has mlockall(), and would be within RLIMIT_MEMLOCK but for the pool */
    ANSWER_LIMIT_SHIFT = 32,   /* above this, the lesser of RLIMIT_AS and RLIMIT_DATA in megabytes, or 0 for none */
    ADVICE_GUARD_INSTALL = 102,
    ADVICE_GUARD_REMOVE = 103,
};

struct guard_gate {
    uint64_t imposed; /* the needs that the tracer has forbidden, when it saw a watched process install a filter */
    uint64_t calls_under_way[NEED_COUNT]; /* by the bit of their need */
};

enum { GUARD_NO_FILTER, GUARD_STRICT_MODE };

/* The address of the sock_fprog that a system call would install, or one of the above. */
static inline uint64_t guard_filter_of(uint32_t number, uint64_t first, uint64_t second, uint64_t third)
{
    if (number == SYS_prctl && (int)first == PR_SET_SECCOMP)
        return second == SECCOMP_MODE_STRICT ? GUARD_STRICT_MODE : second == SECCOMP_MODE_FILTER ? third : 0;
    if (number == SYS_seccomp && (int)first == SECCOMP_SET_MODE_STRICT)
        return (int)second || third ? GUARD_NO_FILTER : GUARD_STRICT_MODE;
    return number == SYS_seccomp && (int)first == SECCOMP_SET_MODE_FILTER ? third : GUARD_NO_FILTER;
}
