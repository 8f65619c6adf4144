/* What `fathom truss` writes: a line of text or of JSON for each thing that happens. */
#pragma once

#include "base/text.h"
#include "tools/truss/call.h"

#include <time.h>

struct truss_log {
    struct text text, argument;
    bool is_json, has_times;
    pid_t only_process;   /* its main thread's lines have no id; or 0 */
    uint64_t wall_offset; /* the time of day less a timestamp */
    time_t second;
    char second_as_text[sizeof "00:00:00"];
};

/* Where and when something other than a call happened. */
struct moment {
    pid_t process, thread;
    uint64_t time;
};

void truss_log_begin(struct truss_log *log);
void truss_log_add_call(struct truss_log *log, const struct call *call);
void truss_log_add_signal(struct truss_log *log, struct moment moment, int signal);
/* `status` is as wait() gives it. */
void truss_log_add_exit(struct truss_log *log, struct moment moment, int status);
void truss_log_add_gap(struct truss_log *log, uint64_t first, uint64_t last);
void truss_log_free(struct truss_log *log);
