/* The encoding of .gopclntab, for the files of this folder. A function's record is _func in Go's runtime/runtime2.go.
 */
#pragma once

#include "base/cursor.h"
#include "base/table.h"
#include "image/go/go_function.h"
#include "image/go/go_module.h"

/* What is filled in as it is asked for. */
struct go_names {
    struct table by_offset;
    size_t bytes_left; /* names do not overlap in a sound table, which bounds the work on any other */
    struct arena *arena;
};

struct go_table {
    struct elf_image *image;
    struct go_module module;
    struct cursor names, units, files, values, records; /* the first and the third end in a NUL */
    struct go_functions functions;
    uint8_t wrapper_id;
    struct go_names *known;
    const char *problem;
};

/* The offsets in `values` are 0 for a table that is absent. */
struct go_record {
    uint32_t name;
    int32_t argument_bytes, first_line;
    uint32_t deltas, files, lines, inlining;
    uint32_t unit;
    uint32_t inlined_calls; /* from the module's function data; UINT32_MAX if there are none */
    uint32_t map_numbers;   /* which of the pointer maps holds at each address */
    uint32_t argument_maps, local_maps, stack_objects; /* as `inlined_calls` */
    uint8_t id, flags;
};

static inline struct cursor go_cursor_at(struct cursor part, uint64_t offset)
{
    cursor_take(&part, offset);
    return part;
}

bool go_record_read(const struct go_table *table, uint32_t offset, struct go_record *out);
struct go_record go_record_of(const struct go_function *function);

/* The name at `offset`, as go_function.h describes it, but for the suffix of a wrapper that is not generic. */
const char *go_name_make(const struct go_table *table, uint32_t offset, bool is_wrapper);

/* Reads a table that gives a value for each address of a function, a run of addresses at a time. */
struct go_values {
    struct code_range range;
    int32_t value;
    struct cursor cursor;
    uint64_t limit;
};

struct go_values go_values_start(const struct go_function *function, uint32_t offset);
bool go_values_next(struct go_values *values);
/* Moves on to the run that holds `address`, and gives its value; or -1. */
int32_t go_values_seek(struct go_values *values, uint64_t address);
