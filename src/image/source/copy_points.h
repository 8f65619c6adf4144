/* Finds the instructions at which the inlined calls in a function begin and end.
 *
 * An inlined copy has no call and no return, and its instructions are mixed with its caller's. So its *span* is worked
 * out: the instructions on the ways from its start to the rest of its own, short of any other call. Control comes into
 * a span only at a start, so each way out of it ends exactly one call. The spans of two copies nest or are apart. */
#pragma once

#include "image/source/source_function.h"

struct copy_point {
    struct function_point point; /* with a condition, if it stands for one way out of a branch */
    /* The instruction at which the source has the variables. Where that is not the point, it is the next to run. */
    uint64_t stands_for;
    int64_t order; /* of the firings at one instruction, a lower one is first; 0 is a function's own entry */
};

struct copy_point_list {
    VECTOR_OF(struct copy_point);
};

enum { DEEPEST_PAIRED_COPY = 15 }; /* that makes a call: see instruction_site.position */

/* A line's probe is after any entry, and before any return that stands for the next instruction. */
#define ORDER_OF_LINE (INT64_C(1) << 40)
#define ORDER_OF_RETURN (INT64_C(1) << 42)

struct copy_points {
    struct copy_point_list entries, returns;
    const char *problem; /* why there are no entries; or NULL if no code is left of it, or it is no call */
    bool has_end;        /* `returns` is right, though it may be empty */
    bool is_doubtful;    /* the entries may fire more often or less often than the source makes the call */
};

/* One for each of the function's scopes. */
struct copy_points *copy_points_find(const struct source_function *function, struct arena *arena);
