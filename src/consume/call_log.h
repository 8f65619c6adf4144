/* Every call of a flow. A thread's calls lie in the order in which they began, so each is followed by all that it led
 * to. A zeroed `struct call_log` is empty. */
#pragma once

#include "consume/routines.h"

#include <sys/types.h>

enum call_end {
    CALL_RETURNED,
    CALL_LEFT,       /* by longjmp() or an exception: it lasts until the first sign that it was over */
    CALL_UNFINISHED, /* still under way when following stopped */
};

struct logged_call {
    const struct routine *routine;
    uint64_t start, duration; /* nanoseconds; `start` is from the log's origin */
    int64_t result;           /* of a system call that returned: an error is its negated number */
    uint32_t size;            /* in calls: itself and all that it led to */
    uint16_t depth;
    uint8_t end; /* an enum call_end */
};

struct logged_thread {
    pid_t id;
    struct logged_call *calls; /* on the heap */
    size_t count, capacity;
};

struct call_log {
    pid_t process;
    VECTOR_OF(struct logged_thread *); /* in the order in which they were first seen */
    struct arena arena;
};

struct logged_thread *call_log_add_thread(struct call_log *log, pid_t id);
void call_log_append(struct logged_thread *thread, struct logged_call call);
void call_log_free(struct call_log *log);

/* The error of a system call that failed, such as "ENOENT"; or NULL. */
const char *logged_call_error(const struct logged_call *call);
const char *call_end_name(enum call_end end);
