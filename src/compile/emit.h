/* Turns IR into BPF instructions. */
#pragma once

#include "compile/ir.h"

enum code_shape {
    SHAPE_FRAGMENT, /* for ir_include(): it falls out of its end, and expects what a clause function has set up */
    SHAPE_CLAUSE_FUNCTION, /* takes the scratch area and the context */
    SHAPE_PLAIN_FUNCTION,  /* takes one integer, has no scratch area, and must spill nothing */
};

/* The code lives in `arena`. Spills start at `*scratch_size`, which grows to hold them. Fails when a jump is longer
 * than BPF's can be. */
MUST_CHECK struct error *emit_code(const struct ir *ir, enum code_shape shape, const char *name, struct arena *arena,
                                   uint32_t *scratch_size, const struct code **out);
