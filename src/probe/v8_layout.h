/* What a walk needs to know of V8, and what it tells of a frame. This header is compiled both to BPF and natively. */
#pragma once

#include "machine/v8_frames.h"
#include "probe/jit.h"

/* Offsets in objects are in words, and types are those of maps. */
struct v8_walk_layout {
    uint64_t builtins, builtins_size;
    uint64_t builtins_offset; /* in the runtime's file, which V8 may map again beside the code that it generates */
    uint64_t builtins_word;   /* their first, by which a copy is known: it makes one if it cannot do that */
    uint64_t module, module_size;
    uint64_t function_shared;
    uint64_t shared_script;  /* the function's shape and its number follow */
    uint64_t bytecode_start; /* the offset that a frame has at the first bytecode, in bytes */
    uint64_t shared_type, script_type, bytecode_type, debug_type;
};

enum { V8_MAP_TYPE = 12, V8_SCRIPT_ID = 8, V8_DEBUG_SCRIPT = 3 };

/* The words of an rt_jit_frame. The collector may move the objects, so the tracer believes only those that have the
 * same numbers and shape. */
enum {
    V8_WORD_SHARED,  /* the function's SharedFunctionInfo; 0 in a frame that has a type instead */
    V8_WORD_SCRIPT,  /* through which that can be found again */
    V8_WORD_NUMBERS, /* the script's in the high half, and the function's within that; or the type */
    V8_WORD_SHAPE,   /* its counts of parameters in the high half, and the interpreter's offset or 0 */
    V8_WORD_SITE,    /* an address within the instruction, in generated code or in the builtins' original; or 0 */
    V8_WORD_CODE,    /* the bytes there, since other code may come to lie in the same place */
};

enum v8_code { V8_NOT_ITS_CODE, V8_BUILTIN, V8_COPIED_BUILTIN, V8_GENERATED };

V8_INLINE bool v8_is_object(uint64_t word)
{
    return (word & 7) == 1;
}
