/* A probe's step from a frame of HotSpot's code. Its parts are functions of their own, so that the verifier goes
 * through each once and not at each turn of a loop. */
#pragma once

#include "probe/jvm_code.h"
#include "probe/runtime.h"

enum { RT_JVM_IS_NATIVE, RT_JVM_HAS_STEPPED, RT_JVM_NEEDS_BLOB };

u64 rt_jvm_begin(u64 scratch);
/* The first and the last return whether to be called again, and the second whether the last is needed. */
u64 rt_jvm_hop(u64 scratch);
u64 rt_jvm_step_in_blob(u64 scratch);
u64 rt_jvm_pass_word(u64 scratch);
/* These return whether the second is to be called, on the way to a virtual thread's next frame in the heap. */
u64 rt_jvm_end_step(u64 scratch);
u64 rt_jvm_approach_chunk(u64 scratch);
/* Returns what jit_examine_frame() does. */
u64 rt_jvm_finish(u64 scratch);

RT_INLINE u64 jvm_examine_frame(u64 scratch)
{
    u64 begun = rt_jvm_begin(scratch);
    if (begun == RT_JVM_IS_NATIVE)
        return 0;
    if (begun == RT_JVM_NEEDS_BLOB) {
#pragma nounroll
        for (unsigned count = 1; rt_jvm_hop(scratch) && count < JVM_MOST_HOPS;)
            count++;
        if (rt_jvm_step_in_blob(scratch))
#pragma nounroll
            for (unsigned count = 1; rt_jvm_pass_word(scratch) && count < JVM_MOST_PUSHED_WORDS;)
                count++;
    }
    if (rt_jvm_end_step(scratch))
#pragma nounroll
        for (unsigned count = 1; rt_jvm_approach_chunk(scratch) && count < JVM_MOST_ENTRY_PLACES;)
            count++;
    return rt_jvm_finish(scratch);
}
