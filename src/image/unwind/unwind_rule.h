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

    /* Go's runtime. These three are as UNWIND_KIND_DIRECT. */
    UNWIND_KIND_GO_INJECTED,  /* the return address is that of an instruction that was interrupted */
    UNWIND_KIND_GO_REBASED,   /* the CFA may be on another stack, and so below the stack pointer */
    UNWIND_KIND_GO_SCHEDULES, /* it gives the thread a goroutine for which the outer frames do not work */
    /* These find a stack pointer on another stack, and the CFA is that plus the addend. */
    UNWIND_KIND_GO_CALLS_C,     /* at the stack pointer + offset lie a depth and a goroutine, or else a pointer and 0 */
    UNWIND_KIND_GO_CALLED_BACK, /* the system stack's goroutine has saved it; for outer callbacks, the inner ones have
                                 */
    UNWIND_KIND_GO_SYSTEM_STACK, /* the goroutine at `offset` in the thread's record has saved it */
    /* That goroutine has saved the caller's pc and stack pointer. If there is none, the frame is the outermost. */
    UNWIND_KIND_GO_SUSPENDED,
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
    uint8_t saved_places[SAVED_REGISTERS];
    uint8_t goroutine_depth; /* how many words below the CFA C code has saved DWARF_GOROUTINE; or 0 */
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
