/* The tracer's part in probe/process/identity.c. */
#pragma once

#include "engine/process/state.h"

/* Once the watches are in, and the process has gone on: lets its probes remember what cannot change unseen. */
void identity_let_remember(const struct process_engine *engine, const struct tracee *tracee);
