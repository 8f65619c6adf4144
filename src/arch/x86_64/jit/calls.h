/* Calls of routines and of the helpers in support_helpers.S. All take their arguments as in the System V convention,
 * but keep no register that they use: the caller saves those that it needs. */
#pragma once

#include "arch/x86_64/jit/operands.h"
#include "base/error.h"

/* Fills in the translator's members of a routine that has been allocated, once those that it names have theirs. `start`
 * is where its frames start. Fails if it calls a helper that this engine lacks. */
MUST_CHECK struct error *calls_measure(struct routine *routine, uint32_t start);

void translate_call(struct emitter *emitter, const struct step *call);
