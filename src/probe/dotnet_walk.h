/* .NET's function for probe/jit_walk.h. It is in parts, so that the verifier meets each once: see common/dotnet.c. */
#pragma once

#include "probe/walker.h"

enum { RT_DOTNET_IN_HANDLER = 1 << 16, RT_DOTNET_MOST_HANDLERS = 3 };

/* The first returns whether the next two are needed. */
u64 rt_dotnet_find_code(u64 scratch);
u64 rt_dotnet_find_function(u64 scratch);
u64 rt_dotnet_find_rule(u64 scratch);
u64 rt_dotnet_step(u64 scratch, u64 follows_handler);
/* For a frame of the runtime's own library. */
u64 rt_dotnet_step_to_fault(u64 scratch);

RT_INLINE u64 dotnet_examine_frame(const struct rt_walker *walker)
{
    u64 table = ((const struct rt_code *)rt_aligned(walker->current))->table;
    if (table > RT_NO_RULE)
        return ((const struct rt_unwind_table *)rt_at(table))->has_jit ? rt_dotnet_step_to_fault(walker->scratch) : 0;
    u64 outcome = 0;
#pragma nounroll
    for (unsigned count = 0; count <= RT_DOTNET_MOST_HANDLERS; count++) {
        if (rt_dotnet_find_code(walker->scratch)) {
            rt_dotnet_find_function(walker->scratch);
            rt_dotnet_find_rule(walker->scratch);
        }
        outcome = rt_dotnet_step(walker->scratch, count);
        if (!(outcome & RT_DOTNET_IN_HANDLER))
            break;
    }
    return outcome & ~RT_DOTNET_IN_HANDLER;
}
