/* The process engine: the probes run inside the traced process, reached by a jump, with a lane for each CPU. */
#pragma once

#include "engine/engine.h"
#include "engine/refusals.h"

/* What a clause needs that this engine does not have, such as "curthread"; or NULL. */
const char *process_engine_lacks(const struct compiled_clause *clause);

/* Whether it has that function of the runtime. */
bool process_engine_has(const char *function);

/* It is made in two steps. The first patches nothing, and fails where the engine cannot serve. */
MUST_CHECK struct error *process_engine_preflight(const struct engine_setup *setup, struct engine **out,
                                                  struct site_coverage *coverage);
/* `is_alone` unless the run has a kernel engine too. `globals` is the descriptor of that engine's memory if its globals
 * and control block are to serve both, and otherwise -1. `shared` is that of the map of engine/sharing.h, or -1. */
MUST_CHECK struct error *process_engine_attach(struct engine *engine, bool is_alone, int globals, int shared);

/* Takes away the patches that runs which have ended have left in the process. */
MUST_CHECK struct error *process_engine_vacate(struct process *process);
