#include "target/ptrace/frozen_thread.h"

#include "target/process/procfs.h"
#include "target/ptrace/signal_burst.h"
#include "target/ptrace/stop_codes.h"

#include <sys/wait.h>

bool signal_is_crash(int number)
{
    static const int dumping[] = {SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t index = 0; index < COUNT_OF(dumping); index++)
        if (number == dumping[index])
            return true;
    return false;
}

/* Where a fault's signal is blocked or ignored, the kernel has put the default action back by now. */
static bool is_crashing(const struct frozen_thread *thread, const struct process *process)
{
    if (!signal_is_crash(thread->signal.si_signo))
        return false;
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_thread(process_directory(process), thread->id, "status", &status));
    return procfs_shows_default_action(&status, thread->signal.si_signo);
}

static void note_stop(struct frozen_thread *thread, const struct process *process, bool should_stop, int stop)
{
    /* A detach from this stop would interrupt the call that the thread is entering, so it must run on. Any stop
     * cancels a pending PTRACE_INTERRUPT, so that is repeated. */
    if (stop == SYSCALL_STOP) {
        interruption_take_call_stop(thread->id, &thread->interruption);
        if (should_stop)
            ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
        bool wants_calls = !should_stop && signal_burst_wants_calls(&thread->interruption);
        ptrace(wants_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread->id, NULL, NULL);
        return;
    }
    thread->is_stopped = true;
    thread->is_job_stopped = stop >> 8 == PTRACE_EVENT_STOP && (stop & 0xff) != SIGTRAP;
    thread->is_at_exec = stop >> 8 == PTRACE_EVENT_EXEC;
    thread->is_at_exit = stop >> 8 == PTRACE_EVENT_EXIT;
    if (thread->is_at_exec || thread->is_at_exit)
        thread->interruption = (struct interruption){0};
    if (thread->is_at_exit)
        return;
    if (stop >> 8 == 0)
        ptrace(PTRACE_GETSIGINFO, thread->id, NULL, &thread->signal);
    thread->is_crashing = is_crashing(thread, process);
    if (thread->is_job_stopped)
        interruption_take_job_stop(thread->id, &thread->interruption);
    else
        interruption_take(thread->id, &thread->interruption);
}

bool frozen_thread_poll(struct frozen_thread *thread, const struct process *process, bool should_stop)
{
    /* The exit status of a launched process is for process_has_ended() to collect. */
    bool is_main = thread->id == process_id(process);
    int events = WSTOPPED | (is_main && process_was_launched(process) ? 0 : WEXITED);
    siginfo_t event = {0};
    if (waitid(P_PID, thread->id, &event, events | WNOHANG | __WALL) < 0)
        return false;
    if (event.si_pid && event.si_code == CLD_TRAPPED)
        note_stop(thread, process, should_stop, event.si_status);
    return event.si_pid ? event.si_code == CLD_TRAPPED
                        : !is_main || !procfs_thread_has_ended(process_directory(process), thread->id);
}

struct frozen_thread *frozen_threads_find(const struct frozen_threads *threads, pid_t id)
{
    VECTOR_EACH(thread, threads)
        if (thread->id == id)
            return thread;
    return NULL;
}

void frozen_threads_sample(struct frozen_threads *threads)
{
    VECTOR_EACH(thread, threads)
        if (!thread->is_stopped)
            interruption_sample(thread->id, &thread->interruption);
}
