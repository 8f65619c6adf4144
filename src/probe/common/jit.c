/* What probe/jit.h asks of a probe, whatever the runtime. */
#include "probe/jit_walk.h"
#include "probe/parts.h"

u64 rt_find_jit(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    u64 process = (u32)walker->process;
    u64 set = RT_CONSTANT(stacks) + offsetof(struct rt_stacks, jits) +
              sizeof(struct rt_jit) * RT_JIT_WAYS * (process % RT_JIT_SETS);
    walker->jit = 0;
#pragma unroll
    for (unsigned way = 0; way < RT_JIT_WAYS; way++)
        if (process && RT_READ(*word_at(set + sizeof(struct rt_jit) * way)) == process)
            RT_READ(walker->jit) = set + sizeof(struct rt_jit) * way;
    if (!RT_READ(walker->jit))
        return 0;
    if (walk_read(&walker->walk, jit_of(walker)->check_address) != jit_of(walker)->check_word)
        walker->jit = 0;
#pragma unroll
    for (unsigned index = 0; index < RT_JIT_STATE_WORDS; index++)
        walker->jit_state[index] = 0;
    return 0;
}

u64 rt_tell_jit_frame(u64 scratch)
{
    const struct rt_walker *walker = rt_walker(scratch);
    u64 hash = jit_of(walker)->salt;
#pragma unroll
    for (unsigned index = 0; index < RT_JIT_FRAME_WORDS; index++)
        hash = mix(hash, walker->jit_frame.words[index]);
    u64 key = RT_JIT_FRAME | hash >> 8;
    u64 offset = *told_slot(key) == key ? 0 : claim_part();
    if (!offset)
        return key;
    struct rt_part *part = rt_aligned(offset);
    part->key = key;
    part->number = RT_PART_OF_JIT;
    part->jit.salt = jit_of(walker)->salt;
    part->jit.frame = walker->jit_frame;
    publish_part(offset);
    *told_slot(key) = key;
    /* The process may be about to end. But a profile finds new places in the innermost frame without end. */
    if (walker->count > 1)
        rt_wake_tracer();
    return key;
}
