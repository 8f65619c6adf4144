/* Finds the instructions of one file at which the value of a call is known. At a tail call it is not, so the search
 * goes on in the callee. */
#pragma once

#include "image/code/function_points.h"

/* What one exit of a function does. */
struct way_out {
    enum {
        WAY_RETURNS,
        WAY_RETURNS_ARGUMENT, /* a tail call to memset() or another function that returns its first argument */
        WAY_JUMPS,            /* to `target` */
        WAY_JUMPS_TO_IMPORT,  /* to `name`, in whichever module the loader finds it */
        WAY_JUMPS_BY_POINTER,
    } kind;
    uint64_t target;
    const char *name;
    struct machine_operand operand; /* gives the address in the process to which it jumps, or else 0 */
};

struct way_out way_out_at(struct elf_image *image, const struct function *function, const struct function_point *exit);

/* The operand that gives `address` of the file, as the process has it, at `point`. */
struct machine_operand operand_for_address(const struct function_point *point, uint64_t address);

struct result_point {
    const struct function *function; /* that holds the instruction */
    const struct function_point *point;
    bool is_first_argument; /* as for WAY_RETURNS_ARGUMENT. Otherwise the point is a return. */
};

struct result_points {
    VECTOR_OF(struct result_point);
    const char *problem; /* with one of the functions, whose points are missing; or NULL */
};

/* Does not go on into exported functions: callers of those can ask about them by name. */
struct result_points result_sites_find(struct elf_image *image, uint64_t address, struct arena *arena);
