/* The part of target/ptrace/freeze.h that lets threads run on under ptrace, until one of them crashes. */
#include "target/ptrace/freeze.h"

#include "base/clock.h"
#include "target/ptrace/freeze_state.h"
#include "target/ptrace/signal_burst.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { MOST_SERVED = 1000 };

void freeze_resume_watched(struct freeze *freeze, struct frozen_thread *thread)
{
    int signal = thread->signal.si_signo;
    if (thread->interruption.is_taken)
        interruption_resume(thread->id, &thread->interruption, signal);
    if (signal_burst_begins(thread->id, &thread->interruption, signal))
        VECTOR_EACH(each, &freeze->threads)
            signal_burst_join(each->id, &each->interruption, each->is_stopped);
    enum __ptrace_request request = signal_burst_wants_calls(&thread->interruption) ? PTRACE_SYSCALL : PTRACE_CONT;
    ptrace(thread->is_job_stopped ? PTRACE_LISTEN : request, thread->id, NULL, (long)signal);
    *thread = (struct frozen_thread){.id = thread->id, .interruption = thread->interruption};
}

void freeze_check_exits(struct freeze *freeze, const struct exit_check *check)
{
    freeze->exit_check = check;
}

static long current_options(const struct freeze *freeze)
{
    return freeze->options |
           (freeze->exit_check && freeze->exit_check->applies(freeze->process) ? PTRACE_O_TRACEEXIT : 0);
}

/* A thread that ends by itself has a status of 0. All others have the process's, so one answer serves. */
void freeze_check_exit(struct freeze *freeze, struct frozen_thread *thread)
{
    if (thread->is_at_exec && freeze->exit_check)
        ptrace(PTRACE_SETOPTIONS, thread->id, NULL, current_options(freeze));
    const struct exit_check *check = freeze->exit_check;
    if (check && check->is_at_probe && thread->signal.si_signo && !freeze_crashed_thread(freeze))
        thread->is_crashing = thread->is_at_probe = check->is_at_probe(check->context, freeze->process, thread);
    unsigned long status = 0;
    if (!thread->is_at_exit || !freeze->exit_check || freeze->has_checked_exit ||
        ptrace(PTRACE_GETEVENTMSG, thread->id, NULL, &status) < 0 || !status)
        return;
    freeze->has_checked_exit = true;
    thread->is_crashing = freeze->exit_check->is_crash(freeze->process, (int)status);
}

void freeze_watch_with(struct freeze *freeze, long more_options)
{
    process_take_over(freeze->process);
    freeze->is_borrowed = false;
    freeze->is_watching = true;
    freeze->is_stopping = false;
    freeze->options = WATCH_OPTIONS | more_options;
    long options = current_options(freeze);
    VECTOR_EACH(thread, &freeze->threads) {
        ptrace(PTRACE_SETOPTIONS, thread->id, NULL, options);
        if (thread->is_stopped && !thread->is_crashing)
            freeze_resume_watched(freeze, thread);
    }
}

void freeze_watch(struct freeze *freeze)
{
    freeze_watch_with(freeze, 0);
}

void freeze_leave_at_exec(struct freeze *freeze, bool (*must_leave)(void *context, pid_t process), void *context)
{
    freeze->must_leave = must_leave;
    freeze->leave_context = context;
}

/* An exec has ended the other threads. */
static bool leave_if_asked(struct freeze *freeze, const struct frozen_thread *thread)
{
    if (!thread->is_at_exec || !freeze->must_leave || !freeze->must_leave(freeze->leave_context, thread->id))
        return false;
    ptrace(PTRACE_DETACH, thread->id, NULL, NULL);
    freeze->threads.count = 0;
    freeze->is_watching = false;
    return true;
}

/* The thread that has something to report, or NULL. */
static struct frozen_thread *next_watched(struct freeze *freeze)
{
    siginfo_t event = {0};
    if (waitid(P_ALL, 0, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !event.si_pid)
        return NULL;
    if (!frozen_threads_find(&freeze->threads, event.si_pid))
        VECTOR_PUSH(&freeze->arena, &freeze->threads, (struct frozen_thread){.id = event.si_pid});
    return frozen_threads_find(&freeze->threads, event.si_pid);
}

bool freeze_serve(struct freeze *freeze)
{
    pid_t process = process_id(freeze->process);
    for (size_t served = 0; served < MOST_SERVED && !freeze_crashed_thread(freeze); served++) {
        struct frozen_thread *thread = next_watched(freeze);
        if (!thread)
            break;
        bool is_kept = frozen_thread_poll(thread, freeze->process, freeze->is_stopping);
        if (is_kept && leave_if_asked(freeze, thread))
            return false;
        /* clone() can also make a process, which is none of our business. */
        if (is_kept && thread->is_stopped && tgkill(process, thread->id, 0) < 0 && errno == ESRCH)
            is_kept = ptrace(PTRACE_DETACH, thread->id, NULL, (long)thread->signal.si_signo) < 0;
        if (is_kept && thread->is_stopped)
            freeze_check_exit(freeze, thread);
        if (is_kept && thread->is_stopped && !thread->is_crashing)
            freeze_resume_watched(freeze, thread);
        if (!is_kept)
            *thread = freeze->threads.items[--freeze->threads.count];
    }
    uint64_t now = clock_now();
    if (now >= freeze->next_round) {
        frozen_threads_sample(&freeze->threads);
        freeze->next_round = interruption_next_round(now);
    }
    return freeze_crashed_thread(freeze) != NULL;
}

uint64_t freeze_next_service(const struct freeze *freeze)
{
    return freeze->next_round;
}
