/* Where a build of V8 keeps things. Offsets are in bytes from the start of an object. */
#pragma once

#include "probe/v8_layout.h"
#include "target/snapshot.h"

/* What is the same in every version that is known. */
enum {
    V8_WEAK = 2,         /* the bit of a pointer that does not keep its object alive */
    V8_ARRAY_LENGTH = 8, /* of every kind of array, bytecode too */
    V8_ARRAY_DATA = 16,
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_FIRST_LINE = 24,
    V8_SCRIPT_FUNCTIONS = 88,
    V8_SCRIPT_URL = 112,
};

struct v8_version {
    const char *number; /* of V8 */
    unsigned node;
    unsigned shared_name, shared_script;
    unsigned scope_flags, scope_names;
    unsigned scope_start; /* 0 if the position follows the names */
    unsigned bytecode_positions, bytecode_data;
    unsigned code_data, code_positions, code_flags, code_size;
    unsigned stream_header; /* the size of what lies before a function's instructions */
    unsigned safepoint_count, first_deoptimization;
    unsigned site_function, site_code; /* of a CallSiteInfo */
    unsigned page_record, page_heap;   /* as in v8_walk_layout */
    /* These have a digit for each opcode. */
    const char *bytecode_sizes, *scaled_operands, *translation_operands;
};

/* What the build itself tells, by its v8dbg_ symbols. */
struct v8_constants {
    uint64_t code_type, scope_type, interpreter_data_type, fixed_array_type, symbol_type, number_type, oddball_type;
    uint64_t object_type, error_type, stack_data_type, site_type, message_type, typed_array_type;
    uint64_t weak_list_type, baseline_kind, literals_index, inlinings_index, function_index;
    uint64_t wasm_frame, regexp_frame, builtin_exit_frame, typed_array_data;
};

struct v8_layout {
    const struct v8_version *version;
    struct v8_walk_layout walk;
    struct v8_constants told;
    struct elf_image *image; /* to compare with, and not to read: the layout may outlive it */
    uint64_t bias;           /* of that file's module */
};

/* NULL past the last. */
const struct v8_version *v8_version_at(size_t index);
/* On failure `*problem` says why, in the snapshot's arena. It is NULL if the runtime's file is still being loaded. */
bool v8_layout_read(struct snapshot *snapshot, struct v8_layout *out, const char **problem);
