/* What the instruction at which a frame stands was about to do. */
#pragma once

#include "arch/x86_64/code/decode.h"
#include "target/unwind/frame.h"

struct access {
    bool is_decoded;
    ZydisMnemonic mnemonic;
    bool has_memory;  /* the rest of these is about the operand in memory that is likeliest to have faulted */
    uint64_t address; /* of its first byte */
    size_t size;
    bool writes;
    bool is_through_frame_pointer;
    bool has_operand;
    uint64_t operand; /* the value of the first: a call's target, a divisor */
};

/* `fault` is the address that the kernel reported, or 0. */
struct access access_examine(struct snapshot *snapshot, const struct frame *frame, uint64_t fault);

bool access_decode(struct snapshot *snapshot, uint64_t address, struct x86_instruction *out);
