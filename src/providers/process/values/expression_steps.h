/* Turns DWARF's expressions and locations into steps. They are not trusted. */
#pragma once

#include "providers/process/values/frames.h"

/* For an expression without pieces. `attribute` is the one that it is from, or NULL. Leaves a word on the stack, and
 * gives RT_STEP_IN_MEMORY if that is the value's address, or RT_STEP_IN_WORD. */
enum rt_operation expression_add(struct step_builder *builder, const struct frame_view *frame,
                                 Dwarf_Attribute *attribute, const Dwarf_Op *operations, size_t count);
