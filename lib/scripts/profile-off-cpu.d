/* A thread's stack can be read only as it leaves the CPU: when it comes back, its memory is not mapped yet. The time
 * between its two records is charged to that stack. */
#pragma D option quiet
#pragma D option unnamed
#pragma D option maxframes=256

sched:::sleep,
sched:::preempt
/${IS_PROFILED}/
{
    self->is_off = 1;
    ${TRACE_PROCESS}trace(execname);
    jstack(256);
    stack(64);
}

sched:::on-cpu
/self->is_off/
{
    self->is_off = 0;
    trace(0);
}
