/* The runtimes of a run: which have turned up, what they cannot tell, and the streams of those that have their own. */
#pragma once

#include "managed/events.h"
#include "tools/script_run.h"

/* Set the first four members, and zero the rest. It must last as long as the run's trace. */
struct run_runtimes {
    struct script_run *run;
    unsigned kinds, facts; /* a bit for each that is wanted */
    struct event_sink sink;

    struct {
        VECTOR_OF(const struct managed_runtime *);
    } seen;
    struct strings lacks; /* in sentences */
    uint64_t losses;
    bool has_failed; /* some process or stream could not be followed to its end */

    struct warner warner; /* the run's own */
    size_t probes_seen;
    bool has_begun;
    struct processes *processes;
    struct {
        VECTOR_OF(struct open_stream);
    } streams;
    struct table tried; /* by process and start, and by process alone */
};

/* As script_run_open(). What the engines say that they have left out is noted among the lacks. */
MUST_CHECK struct error *run_runtimes_open(struct run_runtimes *runtimes, const char *name, const char *script);
/* Call it often, from when the probes are on. */
void run_runtimes_poll(struct run_runtimes *runtimes);
/* For the observer's late probes. The thread that loads waits meanwhile, so the stream misses nothing. */
void run_runtimes_take_probe(struct run_runtimes *runtimes, const struct probe *probe);
/* For a process that has said that it has a stream. */
void run_runtimes_take_process(struct run_runtimes *runtimes, pid_t id);
/* Reads what is left, and frees all but the results. */
void run_runtimes_finish(struct run_runtimes *runtimes);

/* Whether the runtime, which has been seen, tells that. */
bool run_runtimes_offer(const struct run_runtimes *runtimes, const struct managed_runtime *runtime,
                        enum event_fact fact);
