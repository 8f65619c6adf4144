/* Finds the lock functions of glibc or musl in a file, and the steps of a call to each: see machine/lock_calls.h. */
#pragma once

#include "image/code/function_points.h"
#include "machine/lock_calls.h"

struct lock_point {
    const struct function *function; /* that holds the instruction */
    struct function_point point;
    enum lock_step step;
};

struct lock_function {
    const char *name;
    unsigned traits;
    const char *problem; /* why some of its steps cannot be seen, or NULL */
    /* Its own, and those of the functions that it tail-calls. */
    VECTOR_OF(struct lock_point);
};

struct lock_functions {
    VECTOR_OF(struct lock_function);
};

/* None if the file is neither library, nor has one linked in with its symbols. */
struct lock_functions lock_functions_find(struct elf_image *image, struct arena *arena);
