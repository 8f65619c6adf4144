/* The basic blocks and the loops of one BPF function. */
#pragma once

#include "base/arena.h"

#include <linux/bpf.h>
#include <stdbool.h>

struct basic_block {
    uint32_t start, end;               /* of its instructions */
    struct basic_block *successors[2]; /* the one that it falls into, and the one that it jumps to; or NULL */
    struct {
        VECTOR_OF(struct basic_block *);
    } predecessors;
    size_t rank; /* in `order`. An edge to a block of no higher rank closes a loop. */
    bool is_in_loop;

    /* Of one at which a loop starts */
    bool is_header;
    bool loop_writes_memory;
    unsigned loop_writes;       /* a bit for each register */
    uint64_t loop_writes_frame; /* a bit for each word below r10 */
};

struct control_flow {
    VECTOR_OF(struct basic_block); /* by address */
    struct {
        VECTOR_OF(struct basic_block *);
    } order; /* those that can be reached, each after all that lead to it other than by closing a loop */
    /* A loop has two ways in. Then every block with two predecessors counts as starting one that writes everything. */
    bool is_irreducible;
};

struct control_flow control_flow_of(const struct bpf_insn *instructions, uint32_t count, struct arena *arena);
