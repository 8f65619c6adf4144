/* Unwind rules for the assembly that moves the stack pointer in ways that Go's table does not show. They come from its
 * instructions. Each processor implements this in code/go_stack_switches.c. */
#pragma once

#include "image/go/go_table.h"
#include "image/unwind/unwind_rule.h"
#include "machine/stack_frame.h"

/* The rule where the stack delta tells all. A function that has a frame keeps the frame pointer at its top. */
static inline struct unwind_rule go_plain_rule(int32_t delta)
{
    struct unwind_rule rule = {delta + ENTRY_SP_TO_CFA, 0, UNWIND_KIND_DIRECT, DWARF_SP, RETURN_ON_STACK};
    rule.saved_places[SAVED_FP] = delta ? SAVED_AT_CFA : SAVED_UNCHANGED;
    rule.saved_offsets[SAVED_FP] = delta ? -FRAME_POINTER_TO_CFA : 0;
    return rule;
}

enum { GO_LARGEST_DELTA = 1 << 30 };

/* Adds the rows for a function that has GO_WRITES_SP. */
void go_stack_switches_add(struct elf_image *image, const struct go_function *function, struct arena *arena,
                           struct unwind_rows *rows);
