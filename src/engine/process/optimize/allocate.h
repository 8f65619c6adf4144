/* Gives each value of a routine one place for its whole life: a register, or a word of the stack.
 *
 * Calls are no concern here. The translator saves the registers that are live across one and that it may change, so a
 * call that is seldom made costs the usual path nothing. */
#pragma once

#include "engine/process/optimize/graph.h"

/* `registers` are the numbers of those that it may use, the best first. */
void allocate_routine(struct routine *routine, const uint8_t *registers, size_t count, struct arena *arena);

/* Which operand of the successor's phis comes from a block that has only one successor. */
size_t allocate_edge_of(const struct block *block);
