/* What the parts of a trace share. */
#pragma once

#include "trace/host.h"
#include "trace/trace.h"

struct trace {
    struct arena arena;
    struct trace_request *request;
    struct host host;
    struct {
        VECTOR_OF(struct process *);
    } targets;

    struct program_input input;
    struct program *program;
    struct checker *checker;
    struct probes *script_probes;

    struct compilation compilation;
    struct plan plan;
    struct engines engines;
    struct engine *process_engine; /* if it is one of them */
    struct {
        VECTOR_OF(int);
    } locks; /* on the processes that have uprobes */

    struct report *report;
    uint64_t losses;
};

/* A target that ends while it is being looked into causes all manner of errors. This says that it has. */
MUST_CHECK struct error *trace_blame_ended_target(const struct trace *trace, struct error *error);

/* engine_choice.c: decides which engine serves each probe, and makes them with their probes attached. */
MUST_CHECK struct error *trace_create_engines(struct trace *trace);
void trace_destroy_engines(struct trace *trace);
/* The engine that runs BEGIN and END. */
struct engine *trace_first_engine(const struct trace *trace);
