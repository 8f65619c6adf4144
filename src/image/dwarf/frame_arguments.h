/* The arguments of a frame, as far as DWARF can recover them. */
#pragma once

#include "image/dwarf/expression.h"
#include "image/dwarf/source_lines.h"

struct argument {
    const char *name;
    const char *value; /* as C would write it; NULL if it is optimised out or cannot be read */
    const char *text;  /* the start of what a `char *` points at, raw; or NULL */
    bool text_is_cut;
};

struct arguments {
    VECTOR_OF(struct argument);
};

/* A frame on the stack, with those inlined in it. */
struct activation {
    const struct source_frames *frames;
    uint64_t address; /* as given to source_frames_at() */
    struct dwarf_machine machine;
};

/* The arguments of `activation->frames->items[index]`. */
struct arguments arguments_of(const struct activation *activation, size_t index, struct arena *arena);

/* The registers as they were when `callee` was entered, as far as the record of the call in `caller` tells. This is
 * how an argument is recovered that the callee has since overwritten. */
struct registers arguments_passed(const struct activation *caller, const struct activation *callee);
