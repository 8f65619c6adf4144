#!/usr/bin/env -S fathom -s
/*
 * A flight recorder of every time slice on the machine, for as long as a program asks. It can run for weeks: the ring
 * keeps the newest slices, and a thread's variable goes when the thread does.
 *
 *     sched-recorder.d PID
 *
 * sched-recorder.c is such a program.
 */

#pragma D option quiet
#pragma D option bufpolicy=ring
#pragma D option destructive

uint64_t time_zero;
int *answer;

/* The program calls this until it is told that the probes are live. */
pid$1::recorder_start:entry
/time_zero == 0/
{
    time_zero = timestamp;
    answer = (int *)alloca(sizeof (int));
    *answer = 1;
    copyout(answer, arg0, sizeof (int));
}

sched:::on-cpu
/time_zero != 0/
{
    self->start = timestamp;
}

sched:::off-cpu
/self->start != 0/
{
    printf("%d %d %d %d %d %s\n", self->start - time_zero, timestamp - time_zero, cpu, tid, pid, execname);
    self->start = 0;
}

pid$1::recorder_stop:entry
{
    exit(0);
}

syscall::kill:entry
/arg0 == $1/
{
    exit(0);
}

END
{
    printf("recorded for %d ns\n", timestamp - time_zero);
}
