/* Finds the instructions at which the value of a call is known. At a tail call it is not, so the search goes on in the
 * callee, unless that is exported: callers of that one can ask about it by name. */
#pragma once

#include "image/code/function_points.h"

struct result_point {
    const struct function *function; /* that holds the instruction */
    const struct function_point *point;
    bool is_first_argument; /* of a tail call to memset(), which returns that. Otherwise the point is a return. */
};

struct result_points {
    VECTOR_OF(struct result_point);
    const char *problem; /* with one of the functions, whose points are missing; or NULL */
};

struct result_points result_sites_find(struct elf_image *image, uint64_t address, struct arena *arena);
