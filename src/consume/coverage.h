/* How often each instruction of a function ran. */
#pragma once

#include "providers/probe.h"

struct covering_process {
    pid_t id;
    const char *name; /* not trusted */
};

/* One process's part in the counts of an instruction. */
struct coverage_share {
    const struct covering_process *process;
    uint64_t hits, taken;
};

struct covered_instruction {
    const struct probe *probe;
    uint64_t offset;
    const char *file; /* or NULL */
    int line;
    uint64_t hits;
    bool is_left_out; /* it could not be probed */
    bool is_branch;   /* a conditional one */
    uint64_t taken;
    const char *target; /* of a direct jump or call: a name, or + and an offset in the same function; or NULL */
    struct {
        VECTOR_OF(struct coverage_share);
    } shares; /* by rising id, if there are many processes */
};

/* By function, and within one by offset. */
struct covered_instructions {
    VECTOR_OF(struct covered_instruction);
    bool has_processes;
};
