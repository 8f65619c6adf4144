/*
 * execsnoop (Processes): Which programs are started, by whom, and with what arguments?
 *
 * Shows each exec. One that fails has its error and no arguments; a search of PATH fails once for each folder that
 * lacks the program. Arguments beyond 16 KB are left out, and the line says how much. The exec that starts the command
 * after -- comes before tracing does.
 */
#pragma D option strsize=16384
#include "parts/common.d"
#include "parts/clock.d"

inline int failed_only = 0; /* --failed: show only those that fail */

BEGIN
{
    printf("%8s %7s %7s %5s %-15s %-8s %-24s %s\n", "TIME(ms)", "PID", "PPID", "UID", "PROCESS", "ERROR", "PATH",
        "ARGUMENTS");
}

sdt:::sched_process_exec
/is_watched && !failed_only/
{
    this->arguments = execargs;
    this->omitted = (int64_t)(curthread->mm->arg_end - curthread->mm->arg_start - 1 - strlen(this->arguments));
    if (this->omitted <= 0) {
        /* json exec: time_ms pid ppid uid process error? path arguments? */
        printf("%8d %7d %7d %5d %-15s %-8s %-24s %s\n", time_ms, pid, ppid, uid, process_name, "-",
            stringof(args[2]->filename), this->arguments);
    } else {
        /* json exec: time_ms pid ppid uid process error? path arguments omitted_bytes */
        printf("%8d %7d %7d %5d %-15s %-8s %-24s %s... (%d more bytes)\n", time_ms, pid, ppid, uid, process_name, "-",
            stringof(args[2]->filename), this->arguments, this->omitted);
    }
}

syscall::execve:entry, syscall::execveat:entry
/is_watched/
{
    self->is_in_call = 1;
    self->path = probefunc == "execve" ? arg0 : arg1;
}

syscall::execve:return, syscall::execveat:return
/self->is_in_call/
{
    if (errno)
        printf("%8d %7d %7d %5d %-15s %-8s %-24s %s\n", time_ms, pid, ppid, uid, process_name, call_error,
            cancopyin(self->path) ? copyinstr(self->path) : "<unreadable>", "-");
    self->is_in_call = 0;
    self->path = 0;
}
