/* The built-in variables that describe the firing, exit(), and the way into and out of ERROR. */
#include "runtime/runtime.h"

RT_INLINE const struct rt_probe *current_probe(u64 frame)
{
    return rt_at(rt_frame(frame)->probe);
}

/* One time serves a whole firing, so that what a script prints agrees with the order of its output. */
u64 rt_timestamp(u64 frame)
{
    struct rt_frame *state = rt_frame(frame);
    if (!state->timestamp)
        state->timestamp = rt_clock();
    return state->timestamp;
}

u64 rt_walltimestamp(u64 frame)
{
    return rt_timestamp(frame) + rt_control()->wall_offset;
}

u64 rt_cpu(u64 frame)
{
    return rt_frame(frame)->cpu;
}

u64 rt_errno(u64 frame)
{
    return rt_frame(frame)->error_number;
}

u64 rt_id(u64 frame)
{
    return current_probe(frame)->id;
}

u64 rt_epid(u64 frame)
{
    return rt_frame(frame)->clause * RT_CONSTANT(probe_count) + current_probe(frame)->index + 1;
}

u64 rt_probeprov(u64 frame, __attribute__((unused)) u64 out)
{
    return current_probe(frame)->names[0];
}

u64 rt_probemod(u64 frame, __attribute__((unused)) u64 out)
{
    return current_probe(frame)->names[1];
}

u64 rt_probefunc(u64 frame, __attribute__((unused)) u64 out)
{
    return current_probe(frame)->names[2];
}

u64 rt_probename(u64 frame, __attribute__((unused)) u64 out)
{
    return current_probe(frame)->names[3];
}

u64 rt_probeinsn(u64 frame, __attribute__((unused)) u64 out)
{
    return current_probe(frame)->instruction;
}

u64 rt_exit(u64 frame, u64 status)
{
    struct rt_control *control = rt_control();
    RT_READ(control->running) = false;
    RT_READ(control->status) = status;
    RT_READ(control->exited) = true;
    struct rt_frame *state = rt_frame(frame);
    state->done = !(state->flags & RT_FRAME_ENDING);
    return 0;
}

u64 rt_report_fault(u64 frame)
{
    struct rt_frame *state = rt_frame(frame);
    u64 record = frame + offsetof(struct rt_frame, fault_record);
    state->fault_record.report = (struct rt_fault_report){state->fault, state->fault_value, state->place};
    state->fault = RT_FAULT_NONE;
    return rt_publish(frame, record, rt_seal(frame, record, record + sizeof state->fault_record, RT_RECORD_FAULT), 1);
}

/* After rt_report_fault(). ERROR fires inside the firing that faulted, which then goes on with its next clause. */
u64 rt_enter_error(u64 frame)
{
    struct rt_frame *state = rt_frame(frame);
    state->interrupted.probe = state->probe;
    for (unsigned index = 0; index < 6; index++)
        state->interrupted.arguments[index] = state->arguments[index];
    state->arguments[0] = 0;
    state->arguments[1] = current_probe(frame)->id;
    state->arguments[2] = state->clause;
    state->arguments[3] = state->place;
    state->arguments[4] = state->fault_record.report.fault;
    state->arguments[5] = state->fault_record.report.value;
    state->probe = RT_CONSTANT(error_probe);
    return 0;
}

u64 rt_leave_error(u64 frame)
{
    struct rt_frame *state = rt_frame(frame);
    state->probe = state->interrupted.probe;
    for (unsigned index = 0; index < 6; index++)
        state->arguments[index] = state->interrupted.arguments[index];
    return 0;
}
