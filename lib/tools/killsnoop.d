/*
 * killsnoop (Signals): Which signals do processes try to send?
 *
 * Shows each call of kill and its kin, with its error if it failed. TO is what the caller passed, in its own PID
 * namespace: a process, a thread, minus a group, or for pidfd_send_signal a descriptor. Signal 0 only checks that the
 * receiver is there. To see who signals a target, use sigsnoop.
 */
#include "parts/common.d"
#include "parts/clock.d"

self int is_in_call, receiver, signal;

BEGIN
{
    printf("%8s %7s %-15s %-17s %7s %3s %-9s %s\n", "TIME(ms)", "PID", "PROCESS", "CALL", "TO", "NO.",
        "SIGNAL", "ERROR");
}

syscall::kill:entry, syscall::tkill:entry, syscall::rt_sigqueueinfo:entry, syscall::pidfd_send_signal:entry
/is_watched/
{
    self->is_in_call = 1;
    self->receiver = arg0;
    self->signal = arg1;
}

syscall::tgkill:entry, syscall::rt_tgsigqueueinfo:entry
/is_watched/
{
    self->is_in_call = 1;
    self->receiver = arg1;
    self->signal = arg2;
}

syscall::*kill:return, syscall::rt_*sigqueueinfo:return, syscall::pidfd_send_signal:return
/self->is_in_call/
{
    /* json kill: time_ms pid process call to number signal? error? */
    printf("%8d %7d %-15s %-17s %7d %3d %-9s %s\n", time_ms, pid, process_name, probefunc, self->receiver, self->signal,
        self->signal ? signal_name[self->signal] : "-", call_error);
    self->is_in_call = self->receiver = self->signal = 0;
}
