/* Finds CPython in a snapshot, and lists its interpreters. */
#pragma once

#include "managed/python/objects.h"

/* Sets the address of _PyRuntime and the layout; or says why it cannot, in the snapshot's arena. */
const char *python_find(struct snapshot *snapshot, uint64_t *runtime, const struct python_layout **layout);

struct python_interpreters {
    VECTOR_OF(uint64_t);
    bool is_cut; /* the list is broken */
};

/* In the snapshot's arena. */
struct python_interpreters python_interpreters_of(struct python_memory *memory, uint64_t runtime);
