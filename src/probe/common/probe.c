/* The built-in variables that describe the firing, exit(), and the way into and out of ERROR. */
#include "probe/runtime.h"

RT_INLINE const struct rt_probe *current_probe(u64 scratch)
{
    return rt_at(rt_scratch(scratch)->probe);
}

/* One time serves a whole firing, so that what a script prints agrees with the order of its output. */
u64 rt_timestamp(u64 scratch)
{
    struct rt_scratch *state = rt_scratch(scratch);
    if (!state->timestamp)
        state->timestamp = rt_clock();
    return state->timestamp;
}

u64 rt_walltimestamp(u64 scratch)
{
    return rt_timestamp(scratch) + rt_control()->wall_offset;
}

u64 rt_machine_figure(__attribute__((unused)) u64 scratch, u64 index)
{
    return *(u64 *)rt_aligned(RT_CONTROL + offsetof(struct rt_control, figures) + sizeof(u64) * (index % RT_FIGURES));
}

u64 rt_has_memory(__attribute__((unused)) u64 scratch)
{
    return true;
}

u64 rt_cpu(u64 scratch)
{
    return rt_scratch(scratch)->cpu;
}

u64 rt_errno(u64 scratch)
{
    return rt_scratch(scratch)->error_number;
}

u64 rt_id(u64 scratch)
{
    return current_probe(scratch)->id;
}

u64 rt_epid(u64 scratch)
{
    return rt_scratch(scratch)->clause * RT_CONSTANT(probe_count) + current_probe(scratch)->index + 1;
}

u64 rt_probeprov(u64 scratch, __attribute__((unused)) u64 out)
{
    return current_probe(scratch)->names[0];
}

u64 rt_probemod(u64 scratch, __attribute__((unused)) u64 out)
{
    return current_probe(scratch)->names[1];
}

u64 rt_probefunc(u64 scratch, __attribute__((unused)) u64 out)
{
    return current_probe(scratch)->names[2];
}

u64 rt_probename(u64 scratch, __attribute__((unused)) u64 out)
{
    return current_probe(scratch)->names[3];
}

u64 rt_probeinsn(u64 scratch, __attribute__((unused)) u64 out)
{
    return current_probe(scratch)->instruction;
}

/* In DTrace, what follows an `if` is another clause, and so its exit() is never reached. */
u64 rt_exit(u64 scratch, u64 status, u64 is_under_if)
{
    struct rt_control *control = rt_control();
    struct rt_scratch *state = rt_scratch(scratch);
    RT_READ(control->running) = false;
    if (RT_READ(control->exiting_clause) == state->clause + 1)
        return 0;
    RT_READ(control->exiting_clause) = is_under_if ? state->clause + 1 : 0;
    RT_READ(control->status) = status;
    RT_READ(control->exited) = true;
    state->done = !(state->flags & RT_FIRING_ENDING);
    return 0;
}

u64 rt_drop(u64 scratch, u64 kind)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    if (kind == RT_DROP_AGGREGATION)
        ((struct rt_lane *)rt_aligned(state->lane))->dropping_cpu = state->cpu;
    rt_count_drops(state->lane, kind, 1);
    return 0;
}

u64 rt_report_fault(u64 scratch)
{
    struct rt_scratch *state = rt_scratch(scratch);
    u64 record = scratch + offsetof(struct rt_scratch, fault_record);
    state->fault_record.report = (struct rt_fault_report){state->fault, state->fault_value, state->place};
    state->fault = RT_FAULT_NONE;
    return rt_publish(scratch, record, rt_seal(scratch, record, record + sizeof state->fault_record, RT_RECORD_FAULT),
                      1, RT_CONSTANT(common_room));
}

/* After rt_report_fault(). ERROR fires inside the firing that faulted, which then goes on with its next clause. */
u64 rt_enter_error(u64 scratch)
{
    struct rt_scratch *state = rt_scratch(scratch);
    state->interrupted.probe = state->probe;
    for (unsigned index = 0; index < 6; index++)
        state->interrupted.arguments[index] = state->arguments[index];
    state->arguments[0] = 0;
    state->arguments[1] = current_probe(scratch)->id;
    state->arguments[2] = state->clause;
    state->arguments[3] = state->place;
    state->arguments[4] = state->fault_record.report.fault;
    state->arguments[5] = state->fault_record.report.value;
    state->probe = RT_CONSTANT(error_probe);
    return 0;
}

u64 rt_leave_error(u64 scratch)
{
    struct rt_scratch *state = rt_scratch(scratch);
    state->probe = state->interrupted.probe;
    for (unsigned index = 0; index < 6; index++)
        state->arguments[index] = state->interrupted.arguments[index];
    return 0;
}

/* For a program that reads no argument at a site whose convention is RT_CONVENTION_LOCATED. */
u64 rt_locate_argument(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 table,
                       __attribute__((unused)) u64 index)
{
    return 0;
}
