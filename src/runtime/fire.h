/* What both engines do at a probed instruction, once the frame holds the thread's registers. */
#pragma once

#include "runtime/runtime.h"

RT_INLINE void rt_fire_site(u64 frame, u64 offset, void *context)
{
    struct rt_frame *state = rt_frame(frame);
    const struct rt_site *site = rt_at(offset);
    rt_enter_probe(state, site->probe);
    state->place = 0;
    state->stack_pointer = site->role >= RT_ROLE_PLAIN ? 0 : state->registers[RT_RSP];
    bool applies = site->condition == RT_ALWAYS || rt_site_applies(frame, offset);
    if (applies && RT_CONSTANT(argument_count))
        rt_site_arguments(frame, offset);
    if (state->fault)
        rt_report_fault(frame);
    else if (applies)
        rt_clauses(frame, context);
}
