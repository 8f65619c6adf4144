/* BEGIN, END and tick, which fire in the tracer itself, in a translation of its own. */
#pragma once

#include "engine/process/state.h"

MUST_CHECK struct error *tracer_probes_load(struct process_engine *engine);
/* False if no scratch area was free. `pc` is arg1 of a tick. */
bool tracer_probes_fire(struct process_engine *engine, const struct enabled_probe *probe, uint64_t flags, uint64_t pc);
void tracer_probes_unload(struct process_engine *engine);
