#include "consume/call_log.h"

#include <stdlib.h>
#include <string.h>

struct logged_thread *call_log_add_thread(struct call_log *log, pid_t id)
{
    struct logged_thread *thread = ARENA_NEW(&log->arena, struct logged_thread);
    thread->id = id;
    VECTOR_PUSH(&log->arena, log, thread);
    return thread;
}

void call_log_append(struct logged_thread *thread, struct logged_call call)
{
    if (thread->count == thread->capacity) {
        thread->capacity = larger(2 * thread->capacity, 16);
        thread->calls = memory_resize(thread->calls, thread->capacity, sizeof call);
    }
    thread->calls[thread->count++] = call;
}

void call_log_free(struct call_log *log)
{
    VECTOR_EACH(thread, log)
        free((*thread)->calls);
    arena_free(&log->arena);
    *log = (struct call_log){0};
}

const char *logged_call_error(const struct logged_call *call)
{
    /* The kernel's own numbers, above these, ask for the call to be made again after a signal. */
    enum { FIRST_RESTART = 512, LAST_RESTART = 516 };
    if (call->result >= 0 || call->result < -LAST_RESTART)
        return NULL;
    return call->result <= -FIRST_RESTART ? "ERESTART" : strerrorname_np((int)-call->result);
}

const char *call_end_name(enum call_end end)
{
    static const char *const names[] = {"returned", "left", "unfinished"};
    return names[end];
}
