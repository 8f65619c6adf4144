/* Chooses the engine of each probe, and makes the engines. Probes in processes go to the process engine unless one of
 * the rules in engine_choice.c speaks against it. */
#pragma once

#include "trace/state.h"

/* Leaves the probes attached, but idle. */
MUST_CHECK struct error *trace_create_engines(struct trace *trace, const struct late_matcher *matcher);
void trace_destroy_engines(struct trace *trace);
/* The engine that runs BEGIN and END. */
struct engine *trace_first_engine(const struct trace *trace);
