/* The size and the references of each of Python's objects. */
#pragma once

#include "managed/python/heap_types.h"

bool python_examine(struct managed_heap *heap, uint64_t address, struct heap_object *out);

/* A frame of the interpreter has its variables, and then its stack of values. */
struct python_slots {
    uint64_t first, names; /* the addresses of the first, and of the tuple of names */
    uint64_t local_count;
    uint64_t count; /* with the values that were there when it last said */
    uint64_t room;
};

struct python_slots python_slots_of(struct python_heap *python, uint64_t frame);
/* NULL for one of the stack. */
const char *python_slot_name(struct python_heap *python, const struct python_slots *slots, uint64_t index);
