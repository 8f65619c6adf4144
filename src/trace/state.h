/* What the parts of a trace share. */
#pragma once

#include "providers/scope.h"
#include "trace/host.h"
#include "trace/request.h"
#include "trace/stacks/imprecision.h"

struct trace {
    struct arena arena;
    struct trace_request *request;
    struct host host;
    struct {
        VECTOR_OF(struct process *);
    } targets;
    bool starts_with_wrapper; /* $target is a command that runs the real program as its child */

    struct program_input input;
    struct program *program;
    struct checker *checker;
    struct probes *script_probes;
    struct scope *scopes; /* by request of the program: those that are open; late_probes.c */

    struct compilation compilation;
    struct plan plan;
    struct engines engines;

    struct report *report;
    uint64_t losses;
    struct imprecision imprecision;
};

/* A target that ends while it is being looked into causes all manner of errors. This says that it has. */
MUST_CHECK struct error *trace_blame_ended_target(const struct trace *trace, struct error *error);
