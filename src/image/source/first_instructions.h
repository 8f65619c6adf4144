/* Finds where control starts on a piece of source, such as a line or an inlined call, when the compiler has not said.
 *
 * An optimiser interleaves the piece's instructions with others, so control comes into them several times in one
 * execution of it. It starts at those that can be reached without passing another. An optimiser may also lift some out
 * of a loop, or repeat the piece to unroll or to rotate one, and DWARF then shows only more instructions. */
#pragma once

#include "image/source/source_function.h"

struct first_instructions {
    struct node_list nodes;
    bool is_doubtful; /* they may run more often or less often than the source does */
};

/* `piece` has its instructions. Both sets are changed. */
struct first_instructions first_instructions_of(const struct source_function *function, struct node_set *piece,
                                                struct node_set *spare, struct arena *arena);
