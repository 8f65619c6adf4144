/* Register allocation, by linear scan.
 *
 *     r0 r1 r2    the emitter's own, within one IR instruction
 *     r3 r4 r5    for values that live across no call
 *     r6 r7 r8    for any value
 *     r9          points at the scratch area
 *
 * A value that gets no register lives in the scratch area rather than on the BPF stack, which is small, and whose
 * contents the verifier would track along every path. */
#pragma once

#include "compile/ir.h"

enum { SCRATCH_REGISTER = BPF_REG_9 };

struct home {
    enum { HOME_NONE, HOME_REGISTER, HOME_SCRATCH } kind; /* a value that is never read has none */
    uint32_t where;
};

/* A home for each virtual register. Spills start at `*scratch_size`, which grows to hold them. */
struct home *allocate_registers(const struct ir *ir, uint32_t *scratch_size);
