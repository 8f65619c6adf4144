/* Compiles a checked program to BPF. Each clause is compiled once; link.h puts clauses and runtime together into
 * programs. */
#pragma once

#include "compile/compilation.h"

/* All but the storage's data lives in `arena`. Call compilation_free() even when this fails. */
MUST_CHECK struct error *compile_program(const struct program *program, struct arena *arena, struct compilation *out);
void compilation_free(struct compilation *compilation);

/* The code sets `done` in the scratch area when the probe is not to fire. */
MUST_CHECK struct error *compile_prologue(struct compilation *compilation, const struct prologue *prologue,
                                          struct compiled_clause *out);
