/* Turns linked BPF into routines for the translator.
 *
 * The runtime is compiled before any size or address is known, each of its functions on its own, and for the kernel's
 * verifier. So a linked program is full of branches that always go one way, of masks that change nothing, of values
 * that pass through the scratch area, and of calls that cost more than what they call. This goes through the program
 * once, as if running it with unknown inputs and with most calls inlined, and keeps only what is left to do. */
#pragma once

#include "compile/link.h"
#include "engine/process/optimize/graph.h"

struct routines simplify_program(const struct linked_program *program, const struct surroundings *surroundings,
                                 struct arena *arena);
