/* What both engines do at a probed instruction, once the scratch area holds the thread's registers. */
#pragma once

#include "probe/runtime.h"

RT_INLINE void rt_fire_site(u64 scratch, u64 offset, void *context)
{
    struct rt_scratch *state = rt_scratch(scratch);
    const struct rt_site *site = rt_at(offset);
    if (RT_CONSTANT(has_source_sites))
        state->site = offset;
    if (RT_CONSTANT(goroutine_owners) && site->role == RT_ROLE_GOROUTINE_END) {
        rt_enter_probe(state, site->probe);
        rt_end_goroutine(scratch, context);
        return;
    }
    if (RT_SELDOM(!RT_READ(rt_control()->has_fired)))
        rt_control()->has_fired = true;
    rt_enter_probe(state, site->probe);
    state->place = 0;
    state->stack_pointer = site->role >= RT_ROLE_PLAIN ? 0 : state->registers[REGISTER_SP];
    if (RT_CONSTANT(places_copies) && site->position_register != REGISTER_ZERO) {
        if (((const struct rt_probe *)rt_at(site->probe))->is_muted)
            return;
        state->stack_pointer = state->registers[site->position_register & 31] + site->position_offset;
    }
    if (RT_CONSTANT(follows_goroutines) && state->stack_pointer)
        state->stack_pointer = rt_stack_position(scratch, state->stack_pointer, state->registers[REGISTER_GOROUTINE]);
    bool applies = site->condition == RT_ALWAYS || rt_site_applies(scratch, offset);
    if (applies && RT_CONSTANT(argument_count))
        rt_site_arguments(scratch, offset);
    if (state->fault)
        rt_report_fault(scratch);
    else if (applies)
        rt_clauses(scratch, context);
}
