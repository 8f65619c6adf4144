/* How probes record an interpreter's frames, and tell the tracer their names. This header is compiled both to BPF and
 * natively.
 *
 * The frames follow a stack's native words and its mark, the innermost first. Each call of the interpreter from C ends
 * in an anchor, which says in which native frame that call is.
 *
 *     | RT_MANAGED_FRAME + key + instruction | ... | RT_MANAGED_ANCHOR + height + index | RT_MANAGED_FRAME ... |
 *
 * Code can be freed, and its process can end, before the tracer could read it. So a probe that meets new code sends its
 * name, its file and its table of lines, in parts, before anything that has its key. */
#pragma once

#include "probe/jit.h"
#include "probe/python_layout.h"

#define RT_MANAGED_FRAME UINT64_C(0xf800000000000000)
#define RT_MANAGED_ANCHOR UINT64_C(0xf900000000000000)
/* The tracer puts this, plus the frame's height, before each frame that it has unwound from a copy. A height counts
 * from the stack pointer of the last frame that the probe walked. */
#define RT_HEIGHT_MARK UINT64_C(0xf700000000000000)

enum { RT_MANAGED_INDEX_BITS = 16, RT_MANAGED_KEY_BITS = 40, RT_NO_INSTRUCTION = (1 << RT_MANAGED_INDEX_BITS) - 1 };
/* RT_KEY_MISSED is the only frame of a stack that the probe could not examine fully. The tracer drops it unless the
 * stack turns out to pass through a runtime. */
enum { RT_KEY_UNREADABLE, RT_KEY_TOO_DEEP, RT_KEY_MISSED, RT_FIRST_KEY = 4 };
enum { RT_INTERPRETERS = 15, RT_KNOWN_PROCESSES = 1024, RT_KNOWN_THREADS = 4096, RT_TOLD_CODES = 32768 };
enum { RT_PARTS = 2048, RT_PART_ROOM = 992, RT_MOST_PARTS = 64 };
enum { RT_PART_OF_NAME, RT_PART_OF_FILE, RT_FIRST_PART_OF_LINES, RT_PART_OF_JIT = RT_MOST_PARTS };
enum rt_part_state { RT_PART_FREE, RT_PART_FILLING, RT_PART_READY };

static inline int rt_word_is(uint64_t word, uint64_t mark)
{
    return word >> 56 == mark >> 56;
}

/* One build of CPython. Addresses count from where the offset 0 of its file would be, in the mapping of its code. */
struct rt_interpreter {
    uint64_t code_start, code_end; /* of that mapping, in the file */
    uint64_t runtime, code_type;
    struct python_layout layout;
};

struct rt_part {
    uint64_t state, key;
    uint32_t number, length;
    uint32_t width; /* of a string's characters */
    int32_t first_line;
    union {
        uint8_t bytes[RT_PART_ROOM];
        struct {
            uint64_t salt;
            struct rt_jit_frame frame;
        } jit;
    };
};

struct rt_managed {
    struct rt_interpreter interpreters[RT_INTERPRETERS];
    /* These two are hints, by a hash of the process or the thread. What they lead to is checked. */
    uint64_t bases[RT_KNOWN_PROCESSES]; /* the address, plus the number of the interpreter, from 1 */
    uint64_t states[RT_KNOWN_THREADS];
    uint64_t told[RT_TOLD_CODES];
    uint64_t claimed, sent;
    struct rt_part parts[RT_PARTS];
};
