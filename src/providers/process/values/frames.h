/* Steps for what a DWARF expression asks of a frame: the probed one, or that of a caller. */
#pragma once

#include "providers/process/values/steps.h"

struct frame_view {
    Dwarf_Die function;
    uint64_t function_address;
    uint64_t address;                /* of its instruction in hand */
    const struct frame_view *callee; /* NULL for the probed frame */
    unsigned callers_open;           /* how many frames lie between it and the probed one */
};

/* Each pushes one word. The register has DWARF's number. */
void frame_add_register(struct step_builder *builder, const struct frame_view *frame, uint64_t number);
void frame_add_cfa(struct step_builder *builder, const struct frame_view *frame);
void frame_add_base(struct step_builder *builder, const struct frame_view *frame);
/* What the function was passed in a register; or with `parameter`, for that. */
void frame_add_entry_value(struct step_builder *builder, const struct frame_view *frame, int number,
                           Dwarf_Die *parameter);
