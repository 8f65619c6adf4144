/* How probes walk the code that a runtime generates. This header is compiled both to BPF and natively.
 *
 * A probe that meets such code, or the runtime's file, in a process that has no rt_jit leaves the process's id in
 * rt_stacks.wanted_jits. The tracer then reads the runtime's layout, and writes an rt_jit. From then on each frame of
 * that process is shown first to the runtime's own function: see probe/jit_walk.h.
 *
 * That function sums a frame up in a few words, an rt_jit_frame. The stack gets their hash in the place of the frame's
 * address. A probe sends the words themselves when it first meets them, as an rt_part of probe/managed.h, and the
 * tracer names them within milliseconds, while the code is still there. */
#pragma once

#include <stdint.h>

#define RT_JIT_FRAME UINT64_C(0xf600000000000000)

enum rt_jit_kind { RT_JIT_NONE, RT_JIT_JVM, RT_JIT_DOTNET, RT_JIT_V8 };
enum { RT_JIT_SETS = 64, RT_JIT_WAYS = 4, RT_JIT_LAYOUT_WORDS = 43, RT_JIT_FRAME_WORDS = 6 };

/* One process. The tracer writes its id last, and clears it first. */
struct rt_jit {
    uint64_t process, kind;
    uint64_t salt; /* which no other rt_jit of the run has */
    /* It holds for as long as the process has this word at this address, which an exec must end. */
    uint64_t check_address, check_word;
    uint64_t layout[RT_JIT_LAYOUT_WORDS]; /* the runtime's own struct */
};

/* Frames that have the same words have the same names. */
struct rt_jit_frame {
    uint64_t words[RT_JIT_FRAME_WORDS];
};
