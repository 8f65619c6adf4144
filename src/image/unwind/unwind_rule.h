/* A compact form of .eh_frame, for walks that want only return addresses. A rule says how to find the canonical frame
 * address (CFA), and where the two registers are saved from which compilers and ld.so compute it: DWARF_FP and
 * DWARF_SECOND_FP. Registers have DWARF's numbers. */
#pragma once

#include "base/arena.h"
#include "machine/registers.h"

enum unwind_kind {
    UNWIND_KIND_NONE,     /* there is no rule, or it is too complex for this form */
    UNWIND_KIND_DIRECT,   /* the CFA is base + offset */
    UNWIND_KIND_INDIRECT, /* it is the word at base + offset, plus the addend: the function realigns its stack */
    UNWIND_KIND_SIGNAL,   /* the stack pointer points at the ucontext_t of what was interrupted */
    UNWIND_KIND_OUTERMOST,
};

/* Where the caller's value of a register is. SAVED_AT_FP is only in rules whose base is the frame pointer. */
enum saved_place { SAVED_UNCHANGED, SAVED_AT_CFA, SAVED_AT_FP, SAVED_LOST };
enum { SAVED_FP, SAVED_SECOND_FP, SAVED_REGISTERS };
enum { RETURN_ON_STACK = DWARF_PC }; /* just below the CFA */

/* It has no padding, so its bytes compare. */
struct unwind_rule {
    int32_t offset;
    int16_t addend;
    uint8_t kind, base, return_register;
    uint8_t saved_places[SAVED_REGISTERS], unused;
    int16_t saved_offsets[SAVED_REGISTERS];
};

/* The rule applies from `address` up to the next row. */
struct unwind_row {
    uint64_t address;
    struct unwind_rule rule;
};

/* By address. Neighbours differ, and the last is UNWIND_KIND_NONE. */
struct unwind_rows {
    VECTOR_OF(struct unwind_row);
};
