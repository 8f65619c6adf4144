#include "compile/back_edges.h"

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

struct visit {
    enum { UNSEEN, ON_PATH, DONE } state;
    bool needs_jump; /* before it */
};

static bool is_exit(struct bpf_insn instruction)
{
    return instruction.code == (BPF_JMP | BPF_EXIT);
}

static bool is_jump(struct bpf_insn instruction)
{
    return (BPF_CLASS(instruction.code) == BPF_JMP || BPF_CLASS(instruction.code) == BPF_JMP32) &&
           BPF_OP(instruction.code) != BPF_CALL && !is_exit(instruction);
}

/* Depth first, and the next instruction before a jump's target, as the verifier goes. */
static void search(const struct bpf_insn *function, size_t count, size_t index, struct visit *visits)
{
    if (index >= count || visits[index].state != UNSEEN)
        return;
    struct bpf_insn instruction = function[index];
    visits[index].state = ON_PATH;
    if (!is_exit(instruction) && instruction.code != (BPF_JMP | BPF_JA) && index + 1 < count) {
        visits[index + 1].needs_jump = !is_jump(instruction) && visits[index + 1].state == ON_PATH;
        search(function, count, index + 1, visits);
    }
    if (is_jump(instruction))
        search(function, count, index + 1 + instruction.off, visits);
    visits[index].state = DONE;
}

size_t back_edges_make_jumps(const struct bpf_insn *function, size_t count, struct bpf_insn *out, size_t *places)
{
    struct visit *visits = calloc(count, sizeof *visits);
    if (!visits)
        err(1, "cannot search a function for loops");
    search(function, count, 0, visits);
    size_t length = 0;
    for (size_t index = 0; index < count; index++) {
        if (visits[index].needs_jump)
            out[length++] = (struct bpf_insn){.code = BPF_JMP | BPF_JA};
        places[index] = length;
        out[length++] = function[index];
    }
    free(visits);
    for (size_t index = 0; index < count; index++)
        if (is_jump(function[index]))
            out[places[index]].off = (__s16)(places[index + 1 + function[index].off] - places[index] - 1);
    return length;
}
