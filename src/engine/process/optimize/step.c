#include "engine/process/optimize/step.h"

/* A bit for each of r1 to r5 */
enum { ARGUMENTS = 0x3e };

bool step_is_call(const struct step *step)
{
    return step->code == (BPF_JMP | BPF_CALL);
}

bool step_names_routine(const struct step *step)
{
    return (step_is_call(step) || step->code == STEP_WIDE_LOAD) && step->from;
}

bool step_is_jump(const struct step *step)
{
    unsigned class = BPF_CLASS(step->code);
    return (class == BPF_JMP || class == BPF_JMP32) && !step_is_call(step) && BPF_OP(step->code) != BPF_EXIT;
}

unsigned step_reads(const struct step *step)
{
    unsigned to = 1U << step->to;
    unsigned from = 1U << step->from;
    unsigned second = BPF_SRC(step->code) == BPF_X && BPF_OP(step->code) != BPF_END ? from : 0;
    switch (BPF_CLASS(step->code)) {
    case BPF_LD:
        return 0;
    case BPF_LDX:
        return from;
    case BPF_ST:
        return to;
    case BPF_STX:
        return to | from | (BPF_MODE(step->code) == BPF_ATOMIC && step->value == BPF_CMPXCHG);
    case BPF_ALU:
    case BPF_ALU64:
        return second | (BPF_OP(step->code) == BPF_MOV ? 0 : to);
    default:
        if (step_is_call(step))
            return (2U << step->offset) - 2;
        return BPF_OP(step->code) == BPF_EXIT ? 1
               : BPF_OP(step->code) == BPF_JA ? 0
                                              : to | (BPF_SRC(step->code) == BPF_X ? from : 0);
    }
}

unsigned step_writes(const struct step *step)
{
    unsigned class = BPF_CLASS(step->code);
    if (step->code == STEP_NONE || class == BPF_ST)
        return 0;
    if (class == BPF_JMP || class == BPF_JMP32)
        return step_is_call(step) ? ARGUMENTS | 1 : 0;
    if (class != BPF_STX)
        return 1U << step->to;
    if (BPF_MODE(step->code) != BPF_ATOMIC || !(step->value & BPF_FETCH))
        return 0;
    return step->value == BPF_CMPXCHG ? 1 : 1U << step->from;
}
