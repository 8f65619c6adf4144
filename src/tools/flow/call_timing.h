/* Enters the calls that open and end on each stack into a profile and a log.
 *
 * Each moment of a thread is charged to the innermost call of the stack that it then runs on. So a call's time in the
 * profile leaves out the time for which its stack was suspended, and its duration in the log includes that. */
#pragma once

#include "consume/calls/call_stacks.h"
#include "consume/calls/profile.h"

enum { CALL_ACCOUNTS_DEEPEST = 4096 };

struct call_filter {
    unsigned depth;    /* calls nested in this many others are left out; at most CALL_ACCOUNTS_DEEPEST */
    uint64_t shortest; /* calls that take less are left out */
};

struct call_timing {
    struct profile *profile; /* gets the calls and self time of each path */
    struct call_log *log;    /* gets each call; or NULL */
    struct call_filter filter;

    /* Of the firing that is being followed */
    uint64_t now;
    struct path *root;             /* that of its process, in a flow of many; otherwise the profile's */
    const struct routine *routine; /* of an entry. Without one the call is left out, but not what it leads to. */
    const int64_t *result;         /* of a system call's return; otherwise NULL */

    uint64_t origin;          /* 0 until the first call */
    uint64_t calls, too_deep; /* how many are kept, and how many were left out for their depth */
};

struct timed_call {
    struct open_call open;
    struct path *path;             /* its own, or if it is left out, its caller's */
    const struct routine *routine; /* NULL if it is left out */
    uint64_t start;
    uint64_t self;               /* not yet in the profile */
    uint64_t running, passed;    /* the time for which its stack has run, and how much of that its caller has got */
    struct logged_stack *logged; /* NULL if it is not in the log */
    size_t position;
    bool is_counted;
};

struct stack_listener call_timing_listener(struct call_timing *accounts);
/* Puts a mark on a thread's own stack, which has no open calls. */
void call_timing_add_gap(struct call_timing *accounts, struct call_stack *stack, uint64_t start, uint64_t end);

static inline void call_timing_charge(struct open_call *call, uint64_t time)
{
    ((struct timed_call *)call)->self += time;
    ((struct timed_call *)call)->running += time;
}
