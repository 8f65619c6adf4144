/* What a runtime that generates code supplies to a probe's walk. */
#pragma once

#include "probe/dotnet_walk.h"
#include "probe/jvm_walk.h"
#include "probe/walker.h"

/* Each runtime's function returns a sum of these. With none, the frame is a native one. */
enum {
    RT_JIT_NAMED = 1,   /* it has filled walker->jit_frame, which it got zeroed */
    RT_JIT_STEPPED = 2, /* it has moved walker->walk to the caller */
    RT_JIT_ENDED = 4,   /* there is no caller, or `cut` says why it cannot be found */
};

/* They are called for each frame, with walker->current at its mapping. walker->jit_state is theirs, and is zeroed
 * for each walk. What they call must call nothing, since that is as deep as the verifier allows. */

RT_INLINE const struct rt_jit *jit_of(const struct rt_walker *walker)
{
    return rt_aligned(walker->jit);
}

/* Whether the frames are to have names. If not, only the step matters. */
RT_INLINE bool jit_wants_names(const struct rt_walker *walker)
{
    return RT_CONSTANT(managed) && walker->wants & RT_WANTS_MANAGED;
}

u64 rt_examine_v8_frame(u64 scratch);

RT_INLINE u64 jit_examine_frame(const struct rt_walker *walker)
{
    switch (jit_of(walker)->kind) {
    case RT_JIT_V8:
        return rt_examine_v8_frame(walker->scratch);
    case RT_JIT_DOTNET:
        return dotnet_examine_frame(walker);
    case RT_JIT_JVM:
        return jvm_examine_frame(walker->scratch);
    default:
        return 0;
    }
}

/* Sets walker->jit, at the start of a walk. */
u64 rt_find_jit(u64 scratch);

/* Asks for an rt_jit. As a call it would be one too deep for Linux 6.1, in a stack that ERROR takes. */
RT_INLINE void rt_want_jit(u64 scratch)
{
    u32 process = rt_walker(scratch)->process;
    u32 *wanted =
        rt_at(RT_CONSTANT(stacks) + offsetof(struct rt_stacks, wanted_jits) + sizeof process * (process % RT_WANTED));
    if (RT_READ(*wanted) != process) {
        RT_READ(*wanted) = process;
        rt_wake_tracer();
    }
}

/* The word that stands for walker->jit_frame in a stack. */
u64 rt_tell_jit_frame(u64 scratch);
