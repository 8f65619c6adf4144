/* Files, lines and inlined calls, from Go's table of functions. Names are as go_function.h describes them. Strings live
 * as long as the image, and vectors in the arena that is passed. */
#pragma once

#include "image/go/go_table.h"

struct go_frame {
    const char *function;
    const char *file; /* or NULL */
    int line;
    bool is_wrapper;
};

/* The innermost first. All but the last are inlined. */
struct go_frames {
    VECTOR_OF(struct go_frame);
};

/* At least one. For a return address, pass the address before it. */
struct go_frames go_frames_at(const struct go_function *function, uint64_t address, struct arena *arena);

/* Chooses functions or files by name. It is asked about each only once or twice. */
struct go_filter {
    bool (*accepts)(void *context, const char *name);
    void *context;
};

/* A call that the compiler has replaced with the callee's code. One of which no instruction is left is not listed. */
struct go_inlined_copy {
    const char *name;
    struct code_ranges ranges; /* in order; with the code of the copies that lie within it */
    const char *call_file;     /* or NULL */
    int call_line;
    int32_t caller_index; /* -1 for the function that holds them */
};

struct go_inlined_copies {
    VECTOR_OF(struct go_inlined_copy); /* by index, and so the callers first */
};

struct go_inlined_copies go_copies_in(const struct go_function *host, struct arena *arena);
/* Their names alone, which is quicker. */
struct strings go_names_inlined_in(const struct go_function *host, struct arena *arena);

/* Instructions that follow each other, and come from one line of one copy of a function. */
struct go_line_run {
    struct code_range range;
    const char *file; /* or NULL */
    int line;
    const char *function; /* the innermost */
    int32_t copy;         /* the index of that inlined copy, or -1 for the function's own code */
};

struct go_line_runs {
    VECTOR_OF(struct go_line_run); /* by address */
};

struct go_line_runs go_line_runs_of(const struct go_function *function, struct arena *arena);

struct go_function_list {
    VECTOR_OF(const struct go_function *); /* by address */
};

/* Those with any code, inlined or not, of a file whose path the filter accepts. */
struct go_function_list go_functions_with_file(struct elf_image *image, struct go_filter paths, struct arena *arena);
