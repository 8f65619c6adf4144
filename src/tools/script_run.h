/* A run of one of the D programs in lib/scripts, which ends in a flow, a profile or counts. */
#pragma once

#include "consume/calls/call_log.h"
#include "consume/calls/profile.h"
#include "tools/targets.h"
#include "trace/trace.h"

/* An option that is to have another value than the program gives it. */
struct override {
    const char *name, *value;
};

struct overrides {
    VECTOR_OF(struct override);
};

struct script_run {
    /* The caller's to set */
    struct targets targets;
    uint64_t duration;  /* 0 for no limit */
    bool holds_at_exec; /* see struct trace_request */
    struct overrides overrides;
    struct warner warner;
    void (*show_status)(const char *words); /* what is going on now; called often */

    /* The results. The profile is finished. */
    struct profile profile;
    struct call_log log;
    const char *subject; /* the targets, in words */
    uint64_t losses;
    const char *limits; /* lines that say what else the results lack; or NULL */

    struct arena arena;
    struct trace_request request;
    struct trace *trace;
    uint64_t end_time; /* the latest moment at which a target is known to have been alive and traced */
    bool has_begun;
};

void script_run_free(struct script_run *run);

/* Appends a file of lib/scripts, with each ${NAME} replaced. `values` has names and values in turn, and then NULL. */
void script_run_add_script(struct text *out, const char *file, const char *const *values);
MUST_CHECK struct error *script_run_open(struct script_run *run, const char *name, const char *script);
/* Says how to trace the workers of a server, if the one target has any. */
void script_run_tell_of_workers(const struct script_run *run);
MUST_CHECK struct error *script_run_execute(struct script_run *run, const struct trace_observer *observer);
/* From the observer's `progress`. The first call tells the user that the probes are on. */
void script_run_progress(struct script_run *run, uint64_t elapsed, const char *activity, uint64_t count,
                         const char *unit);
