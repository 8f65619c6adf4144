/* One run of a D program, from its text to its last line of output. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "consume/aggregates.h"
#include "providers/probe.h"
#include "trace/request.h"

struct module;
struct modules;
struct process;
struct program;
struct trace;

/* Starts the commands, held; opens the processes; parses and checks the scripts. `request` must outlive the trace.
 * Pragmas change `request->options`, even when this fails. With no scripts, the trace is good for listing only. */
MUST_CHECK struct error *trace_open(struct trace_request *request, struct trace **out);
/* Leaves nothing attached and no child behind. */
void trace_close(struct trace *trace);

/* The probes that the scripts enable, in the order of their ids; with no scripts, all that there are. */
MUST_CHECK struct error *trace_list_probes(struct trace *trace, bool in_detail, struct probes *out);
/* The probes that one script enables, once for each clause and description that matches. Those in modules that are
 * loaded during the run are added as they come. */
const struct probes *trace_script_probes(const struct trace *trace, size_t script);

/* The program, as it was checked. */
const struct program *trace_program(const struct trace *trace);

/* Whether some description matches nothing yet. */
bool trace_awaits_probes(const struct trace *trace);
/* Whether it has a selector, or follows its targets' descendants. */
bool trace_has_many_processes(const struct trace *trace);

/* Generates the code, and with `listing` writes it there as text. Needs no privileges. */
MUST_CHECK struct error *trace_compile(struct trace *trace, struct text *listing);

/* After trace_compile(): enables the probes, says "matched N probes" through the warner unless quiet, releases the
 * commands, and consumes until exit(), SIGINT, SIGTERM or the end of the last target. Then runs END and prints the
 * aggregations. `*status` is what exit() was given, or 0. The caller must have SIGPIPE ignored. */
MUST_CHECK struct error *trace_run(struct trace *trace, int *status);

/* If the target was ended by a signal, or exited with a status other than 0, says so and returns true. */
bool trace_tell_failure(const struct trace *trace, struct process *target);

/* The process that is $target; NULL if there is none, or a selector. */
struct process *trace_process(const struct trace *trace);

/* Appends the modules of the processes that the trace has open, each file once. They last until the run goes on. */
void trace_list_modules(const struct trace *trace, struct arena *arena, struct modules *out);

/* These serve from the first firing until trace_close(). */
struct namer trace_namer(const struct trace *trace);
/* The module that a word of a user stack is in, which lasts until then too, and the address in it. See
 * locations_pin(). */
const struct module *trace_pin_frame(const struct trace *trace, uint64_t word, uint64_t *address);
/* The aggregation with this name, @ included, in one column; no rows if there is none. It is as of the last snapshot,
 * complete once trace_run() has returned, and good until the run goes on. The overflow row is not among those counted.
 */
struct aggregate_table trace_aggregation(const struct trace *trace, const char *name, struct arena *arena);
/* Frees its keys, as trunc() does. */
void trace_empty_aggregation(struct trace *trace, const char *name);
/* The probes of which a site had to be left out. */
struct probes trace_incomplete_probes(const struct trace *trace, struct arena *arena);
/* The drops and faults told so far. */
uint64_t trace_losses(const struct trace *trace);
/* After a run that has counted samples by their stacks, warns if a runtime could not place some of them exactly. */
void trace_tell_imprecision(const struct trace *trace);
