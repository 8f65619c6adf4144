/* Linux 6.1 takes a loop only if a jump closes it, and refuses one that closes by running on into the next instruction.
 * clang lays loops out in either way, so the build puts a jump of no distance at each such place. */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>

/* `out` has room for twice `count`. `places` gets the new index of each instruction. Returns the new count. */
size_t back_edges_make_jumps(const struct bpf_insn *function, size_t count, struct bpf_insn *out, size_t *places);
