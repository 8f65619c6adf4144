/* How often each instruction of a function ran. */
#pragma once

#include "providers/probe.h"

struct covered_instruction {
    const struct probe *probe;
    uint64_t offset;
    const char *file; /* or NULL */
    int line;
    uint64_t hits;
    bool is_branch; /* a conditional one */
    uint64_t taken;
};

/* By function, and within one by offset. */
struct covered_instructions {
    VECTOR_OF(struct covered_instruction);
};
