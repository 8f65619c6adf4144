/* One run of a D program, from its text to its last line of output. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "lang/options.h"
#include "lang/script.h"
#include "providers/probe.h"

struct trace_target {
    char *const *command; /* -c: NULL-terminated words; or NULL */
    pid_t process;        /* -p */
};

struct trace_request {
    struct options options;
    struct scripts scripts;
    const char *program_name; /* $0 of a script from the command line */
    struct strings arguments; /* $1... */
    struct {
        VECTOR_OF(struct trace_target);
    } targets; /* the first is $target */
    const char *output_path;
    struct warner warner;
};

struct trace;

/* Starts the commands, held; opens the processes; parses and checks the scripts. `request` must outlive the trace.
 * Pragmas change `request->options`, even when this fails. With no scripts, the trace is good for listing only. */
MUST_CHECK struct error *trace_open(struct trace_request *request, struct trace **out);
/* Leaves nothing attached and no child behind. */
void trace_close(struct trace *trace);

/* The probes that the scripts enable, in the order of their ids; with no scripts, all that there are. */
MUST_CHECK struct error *trace_list_probes(struct trace *trace, struct probes *out);
/* The probes that one script enables, once for each clause and description that matches. */
const struct probes *trace_script_probes(const struct trace *trace, size_t script);

/* Generates the code, and with `listing` writes it there as text. Needs no privileges. */
MUST_CHECK struct error *trace_compile(struct trace *trace, struct text *listing);

/* After trace_compile(): enables the probes, says "matched N probes" through the warner unless quiet, releases the
 * commands, and consumes until exit(), SIGINT, SIGTERM or the end of the last target. Then runs END and prints the
 * aggregations. `*status` is what exit() was given, or 0. The caller must have SIGPIPE ignored. */
MUST_CHECK struct error *trace_run(struct trace *trace, int *status);
