/* Where each version of CPython keeps what Fathom reads, in probes and in snapshots.
 * tests/managed/test_python_layout.py holds these against CPython's own headers. */
#pragma once

#include <stdint.h>

/* The same in every version. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_SIZE = 16,
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_TYPE_FLAGS = 168,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_HASH = 24,
    PYTHON_STRING_STATE = 32,
    PYTHON_DICT_KEYS = 32,
    PYTHON_DICT_VALUES = 40,
    PYTHON_KEYS_INDEX_BITS = 9,
    PYTHON_KEYS_KIND = 10,
    PYTHON_KEYS_COUNT = 24,
    PYTHON_KEYS_INDICES = 32,
    PYTHON_BUILTIN_DEFINITION = 16,
    PYTHON_BUILTIN_SELF = 24,
    PYTHON_DESCRIPTOR_DEFINITION = 40,
    PYTHON_WEAK_REFERENT = 16,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_FRAME_INSTRUCTION = 56,
    PYTHON_CODE_HANDLERS = 40,
    PYTHON_CODE_FILE = 112,
    PYTHON_CODE_NAME = 128,
    PYTHON_CODE_LINES = 136,
    PYTHON_GIL_HOLDER = 8,
    PYTHON_GIL_LOCKED = 16,
    PYTHON_GIL_CONDITION = 32,
    PYTHON_TAG_BITS = 3, /* of a reference in a frame; with both set, it is an integer */
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_OWNED_BY_INTERPRETER = 3, /* this and above: a frame on the C stack, that marks a call from C */
};

/* From 3.13 the runtime starts with a table of offsets. These are places in that. */
enum {
    PYTHON_TOLD_FREE_THREADED = 16,
    PYTHON_TOLD_INTERPRETERS = 40,
    PYTHON_TOLD_INTERPRETER_NEXT = 64,
    PYTHON_TOLD_INTERPRETER_THREADS = 72,
};

/* An offset of 0 is of something that the version lacks, but for the first four and frame_code. */
struct python_layout {
    uint16_t interpreters, interpreter_next, interpreter_threads; /* before 3.13 */
    uint16_t activation_frame; /* an activation is a _PyCFrame: one call of the interpreter from C */
    uint16_t activation_previous;
    uint16_t thread_activation, thread_frame, thread_ident, thread_native_id, thread_end_lock;
    uint16_t frame_code, frame_previous, frame_globals, frame_is_entry, frame_owner, frame_slots;
    uint16_t code_stack_size, code_first_line, code_local_count, code_first_traced, code_instructions;
    uint16_t ascii_data, compact_data, type_shared_keys, values_items;
    uint8_t minor;
};

/* These two take a string's state. The first gives 0 for one whose characters lie elsewhere. */
static inline uint64_t python_string_width(uint64_t state)
{
    return state >> 2 & 7 & -(state >> 5 & 1);
}

static inline uint64_t python_string_data(const struct python_layout *layout, uint64_t state)
{
    return state >> 6 & 1 ? layout->ascii_data : layout->compact_data;
}
