/* What the instruction at which a frame stands was about to do. Each processor implements it in
 * tools/faulting_instruction.c. */
#pragma once

#include "target/unwind/frame.h"

struct access {
    bool is_decoded;
    enum control_flow flow;
    enum machine_operation operation;
    bool has_memory;  /* the next four are about the operand in memory that is likeliest to have faulted */
    uint64_t address; /* of its first byte */
    size_t size;
    bool writes;
    bool is_through_frame_pointer;
    bool has_operand;
    uint64_t operand; /* the value of the first: a call's target, a divisor */
};

/* `fault` is the address that the kernel reported, or 0. */
struct access access_examine(struct snapshot *snapshot, const struct frame *frame, uint64_t fault);
