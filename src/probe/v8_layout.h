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
    uint64_t shared_script; /* its scope is two words before; its shape and its number follow */
    uint64_t scope_names;
    uint64_t page_record, page_heap; /* where a page points at its record, or 0 if it starts with that; and in there */
    uint64_t bytecode_start;         /* the offset that a frame has at the first bytecode, in bytes */
    uint64_t code_size;              /* in bytes too */
    uint64_t shared_type, script_type, bytecode_type, debug_type;
};

enum { V8_MAP_TYPE = 12, V8_SCRIPT_ID = 8, V8_DEBUG_SCRIPT = 3, V8_PAGE_BYTES = 256 << 10 };
enum { V8_SHARED_DATA = 8, V8_CODE_START = 40, V8_LARGEST_CODE = 8 << 20 }; /* in bytes */

/* The words of an rt_jit_frame. The collector may move the objects, so the tracer believes only those that have the
 * same numbers and shape. */
enum {
    V8_WORD_SHARED,  /* the function's SharedFunctionInfo; 0 in a frame that has a type instead */
    V8_WORD_HEAP,    /* which stays in place, and through which that can be found again */
    V8_WORD_NUMBERS, /* the script's in the high half, and the function's within that; or the type */
    V8_WORD_SHAPE,   /* a mark of its name and its parameters in the high half, and the interpreter's offset or 0 */
    V8_WORD_SITE,    /* an address within the instruction, in generated code or in the builtins' original; or 0 */
    V8_WORD_CODE,    /* the bytes there, since other code may come to lie in the same place */
};

/* A function leads to Sparkplug's code for it, wherever that moves. So a site in there is this plus an offset. */
#define V8_IN_SPARKPLUG (UINT64_C(1) << 63)

enum v8_code { V8_NOT_ITS_CODE, V8_BUILTIN, V8_COPIED_BUILTIN, V8_GENERATED };

V8_INLINE bool v8_is_object(uint64_t word)
{
    return (word & 7) == 1;
}

enum { V8_SCOPE_LOCAL_COUNT = 3, V8_MOST_LISTED_LOCALS = 74, V8_HAS_NAME = 3 << 12 };

/* A scope's flags are in one half of its second word. */
V8_INLINE bool v8_has_name(uint64_t flags)
{
    return (flags | flags >> 32) & V8_HAS_NAME;
}

/* In a scope, after the names of its variables and a word about each. */
V8_INLINE uint64_t v8_name_index(const struct v8_walk_layout *layout, uint64_t locals)
{
    return layout->scope_names + locals + (locals > V8_MOST_LISTED_LOCALS ? 1 : locals);
}
