/* Reads the .eh_frame of the code in memory. It keeps only the rules for the stack pointer and the frame pointer, and
 * so takes far less stack than libgcc's unwinder. */
#pragma once

#include <stdint.h>

/* A step of probe/quick_walk.h. */
uint64_t unwind_rules_find_step(uint64_t pc);
