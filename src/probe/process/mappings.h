/* The list of the process's code, which the tracer renews while the loader waits. */
#pragma once

#include "probe/binary_search.h"
#include "probe/process/process.h"
#include "probe/walker.h"

RT_INLINE struct rt_stacks *process_stacks(void)
{
    return (struct rt_stacks *)(rt_memory + RT_CONSTANT(stacks));
}

/* The offset of an rt_mappings, or 0, where an empty one lies. */
RT_INLINE u64 own_mappings(void)
{
    u32 process = rt_gate()->process;
    return rt_mappings_in_set(&process_stacks()->processes[rt_first_in_set(process)], process);
}

RT_INLINE void forget_own_mappings(void)
{
    u32 process = rt_gate()->process;
    union rt_process *set = &process_stacks()->processes[rt_first_in_set(process)];
    for (unsigned way = 0; RT_CONSTANT(stacks) && way < RT_PROCESS_WAYS; way++)
        if (RT_READ(set[way].id) == process)
            RT_READ(set[way].mappings) = 0;
}

RT_INLINE const struct rt_mapping *mapping_at(u64 mappings, u64 address)
{
    u64 count = ((const struct rt_mappings *)rt_at(mappings))->count;
    const struct rt_mapping *mapping =
        rt_at(rt_search(mappings + sizeof(struct rt_mappings), count, sizeof *mapping, sizeof(u64), address));
    return count && address - mapping->start < mapping->size ? mapping : NULL;
}

RT_INLINE void note_mappings(struct rt_walker *walker, u64 mappings)
{
    const struct rt_mappings *list = rt_at(mappings);
    walker->space = mappings;
    walker->process = (u64)list->number << 32;
    walker->salt = list->salt;
}
