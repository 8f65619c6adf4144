/* One step up a stack, by the rules of .eh_frame. */
#pragma once

#include "image/dwarf/expression.h"
#include "image/elf/elf_image.h"

enum unwind_outcome {
    UNWIND_STEPPED,
    UNWIND_OUTERMOST,  /* the rules say that there is no caller */
    UNWIND_NO_RULES,   /* for this address */
    UNWIND_UNREADABLE, /* they need a register or memory that is not available */
};

struct unwind_step {
    enum unwind_outcome outcome;
    uint64_t frame_address; /* the CFA of the frame that was left, or 0 */
    bool is_signal_frame;   /* so the caller was interrupted, and its pc is not a return address */
    struct registers caller;
};

/* `address` is the file's own, and for a return address the one before it. */
struct unwind_step unwind_step(struct elf_image *image, uint64_t address, const struct dwarf_machine *machine);
