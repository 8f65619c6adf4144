/* Every call of a flow, by the stack that it ran on. A stack's calls lie in the order in which they began, so each is
 * followed by all that it led to. A zeroed `struct call_log` is empty. */
#pragma once

#include "consume/calls/routines.h"

#include <stdbool.h>
#include <sys/types.h>

enum call_end {
    CALL_RETURNED,
    CALL_LEFT,       /* by longjmp() or an exception */
    CALL_UNFINISHED, /* still under way when following stopped, or never resumed */
    CALL_LOST,       /* still under way when records were lost */
};

/* One whose routine is a label is no call, but stands for records that were lost. */
struct logged_call {
    uint64_t start, duration; /* nanoseconds; `start` is from the log's origin */
    union {
        int64_t result;     /* with `has_result`: an error is its negated number */
        uint64_t suspended; /* otherwise: for how much of its duration its stack was not running */
        struct logged_stack *moved_to;
    };
    uint32_t routine; /* its index in the profile */
    uint16_t depth;
    uint8_t end : 2;     /* an enum call_end */
    bool has_result : 1; /* it is a system call that returned */
    bool has_moved : 1;  /* `duration` is then its position in `moved_to` */
};

struct logged_stack {
    pid_t thread;              /* the first to run on it */
    uint32_t coroutine;        /* counts from 1; 0 for the thread's own stack */
    struct logged_call *calls; /* on the heap */
    size_t count, capacity;
    const struct routine *process; /* its label, in a flow of many; otherwise NULL */
    const char *name;              /* of the thread, or NULL; not trusted */
};

struct call_log {
    pid_t process;                    /* 0 in a flow of many */
    VECTOR_OF(struct logged_stack *); /* by process, and in the order in which they were first seen */
    struct arena arena;
};

struct logged_stack *call_log_add_stack(struct call_log *log, pid_t thread, bool is_coroutine);
void call_log_append(struct logged_stack *stack, struct logged_call call);
/* Moves a call, with all that it led to, to an empty stack. The calls that stay keep their places. */
void call_log_move(struct logged_stack *from, size_t position, struct logged_stack *to);
/* Updates a call's place, if it has moved. */
void call_log_find(struct logged_stack **stack, size_t *position);
/* Removes the calls that have moved, and the stacks that have none, numbers the coroutines, and puts each process's
 * stacks together. */
void call_log_finish(struct call_log *log);
void call_log_free(struct call_log *log);

/* The error of a system call that failed, such as "ENOENT"; or NULL. */
const char *logged_call_error(const struct logged_call *call);
const char *call_end_name(enum call_end end);

static inline uint64_t logged_call_suspended(const struct logged_call *call)
{
    return call->has_result ? 0 : call->suspended;
}
