/* Keeps one worker running the scripts, takes its updates, and replaces it on a reload.
 *
 * A new worker compiles while the old one runs on. Only then is the old one stopped, and the new one enables its probes
 * once that has sent its last update, so nothing is counted twice. If the new one fails even so, the old text is run
 * again. */
#pragma once

#include "tools/serve/metric_store.h"
#include "tools/serve/plan.h"
#include "tools/serve/served_targets.h"
#include "tools/serve/worker.h"

/* The scripts as they were read at one time. */
struct script_version {
    struct trace_request request;
    struct arena arena;
};

struct drop_count {
    const char *kind;
    uint64_t count;
};

struct script_keeper {
    const struct serve_plan *plan;
    const struct served_targets *targets;
    struct worker current, candidate;
    struct script_version *proven, *on_trial; /* the last that has run, and a newer one; either may be NULL */
    bool is_live;                             /* the current worker's probes are on */
    bool is_replacing;                        /* it has been told to end, for the candidate's sake */
    bool is_ending, has_ended, owes_reload;
    int status; /* to exit with, once it has ended */

    struct metric_store store;
    uint64_t caught_up; /* when the worker last said so */
    struct {
        VECTOR_OF(struct drop_count);
    } drops;
    uint64_t faults, reloads, failed_reloads;
    uint64_t untraced, off_since; /* the time for which reloads have had the probes off */
    struct arena arena;
};

MUST_CHECK struct error *script_version_load(const struct serve_plan *plan, struct script_version **out);
void script_version_free(struct script_version *version);

/* `plan` and `targets` are set, and the rest is zeroed. Takes over `version`. */
void script_keeper_start(struct script_keeper *keeper, struct script_version *version);
void script_keeper_reload(struct script_keeper *keeper);
/* Asks the workers to end. */
void script_keeper_stop(struct script_keeper *keeper);
/* For when a worker has written, or ended. */
void script_keeper_serve(struct script_keeper *keeper);
void script_keeper_free(struct script_keeper *keeper);
