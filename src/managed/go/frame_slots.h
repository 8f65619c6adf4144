/* The words of a stack that may be pointers, with the names and shapes of the variables that DWARF puts there. */
#pragma once

#include "managed/go/process.h"
#include "managed/go/shapes.h"

/* Places count back from the end of the stack, and so hold for each goroutine of a group. */
struct go_frame_slot {
    uint64_t depth, companion_depth; /* the second is 0 if there is none */
    struct go_pointer pointer;
    enum heap_root_kind kind;
    heap_label_t words;
};

struct go_frame_slots {
    VECTOR_OF(struct go_frame_slot);
    uint64_t unknown_depth; /* from there to the end of the stack there are no frames */
};

struct go_frame_slots go_frame_slots_of(struct go_shapes *shapes, const struct task_group *group, struct arena *arena);
