/* The instructions for the steps that compute, load and store. */
#pragma once

#include "arch/x86_64/jit/operands.h"

void translate_arithmetic(struct emitter *emitter, const struct step *step);
void translate_load(struct emitter *emitter, const struct step *step);
void translate_store(struct emitter *emitter, const struct step *step);
void translate_atomic(struct emitter *emitter, const struct step *step);
/* Sets the flags for a branch, and returns the condition, as x86 numbers them. */
unsigned translate_comparison(struct emitter *emitter, const struct step *step);
