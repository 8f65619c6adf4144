/* A thread that is not yet stopped can start another, so the threads are listed and stopped over and over, until the
 * kernel's count of them equals ours. A listing alone proves nothing: it can miss threads while others end.
 *
 * Waiting is by polling. A blocking wait would never return for a thread in an uninterruptible sleep, nor for a main
 * thread that ends while others live. */
#include "target/ptrace/freeze.h"

#include "base/clock.h"
#include "target/process/procfs.h"
#include "target/ptrace/continuation_place.h"
#include "target/ptrace/freeze_state.h"
#include "target/ptrace/sleepers.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FEWEST_ROUNDS = 100 };

static void read_status(const struct freeze *freeze, pid_t thread, struct text *out)
{
    error_free(procfs_read_thread(process_directory(freeze->process), thread, "status", out));
}

static bool has_ended(const struct freeze *freeze, pid_t thread)
{
    return procfs_thread_has_ended(process_directory(freeze->process), thread);
}

/* NULL if the thread was only dying. */
static struct error *explain_refusal(const struct freeze *freeze, pid_t thread, int number)
{
    pid_t id = process_id(freeze->process);
    SCOPED(text_free) struct text status = {0};
    read_status(freeze, thread, &status);
    if (number == ESRCH || has_ended(freeze, thread))
        return NULL;
    long tracer = procfs_number(&status, "\nTracerPid:");
    if (tracer)
        return error_numbered(
            EBUSY, error_new("process %d is already under a debugger, process %ld; detach that first", id, tracer));
    if (id == getpid())
        return error_numbered(EPERM, error_new("process %d is fathom itself, which cannot stop itself", id));
    return error_advise(error_system(number, "may not stop process %d", id),
                        "run as root, or as its owner with the sysctl kernel.yama.ptrace_scope at 0");
}

/* The threads that a watched thread starts are ours from birth. */
static bool seize(const struct freeze *freeze, pid_t id)
{
    return (freeze->is_watching && waitid(P_PID, id, &(siginfo_t){0}, WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0) ||
           ptrace(PTRACE_SEIZE, id, NULL, NULL) == 0;
}

/* Seizing does not disturb a thread. */
static struct error *seize_new_threads(struct freeze *freeze)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids ids = {0};
    TRY(error_prefix(procfs_list(process_directory(freeze->process), "task", &arena, &ids), "cannot stop process %d",
                     process_id(freeze->process)));
    VECTOR_EACH(id, &ids) {
        if (frozen_threads_find(&freeze->threads, *id))
            continue;
        if (seize(freeze, *id))
            VECTOR_PUSH(&freeze->arena, &freeze->threads, (struct frozen_thread){.id = *id});
        else
            TRY(explain_refusal(freeze, *id, errno));
    }
    return NULL;
}

/* Forgets the threads that have ended, and says whether all the rest are stopped. */
static bool poll_threads(struct freeze *freeze)
{
    size_t kept = 0;
    bool all_stopped = true;
    VECTOR_EACH(thread, &freeze->threads) {
        if (!thread->is_stopped && !frozen_thread_poll(thread, freeze->process, freeze->is_stopping))
            continue;
        all_stopped &= thread->is_stopped;
        freeze->threads.items[kept++] = *thread;
    }
    freeze->threads.count = kept;
    return all_stopped;
}

/* A tracer that died between a thread's stop and interruption_take() would leave it with EINTR, so signals wait. */
static void stop_threads(struct freeze *freeze, uint64_t deadline)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    poll_threads(freeze);
    frozen_threads_sample(&freeze->threads);
    freeze->is_stopping = true;
    VECTOR_EACH(thread, &freeze->threads)
        if (!thread->is_stopped)
            ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
    for (uint64_t pause = 10 * MICROSECOND; !poll_threads(freeze) && clock_now() < deadline;) {
        struct timespec span = clock_span(pause);
        nanosleep(&span, NULL);
        pause = smaller(pause + pause / 2, 5 * MILLISECOND);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static struct error *stop_all(struct freeze *freeze, uint64_t deadline)
{
    pid_t id = process_id(freeze->process);
    SCOPED(text_free) struct text status = {0};
    for (size_t round = 0;; round++) {
        struct error *error = seize_new_threads(freeze);
        /* Even after an error, since only a stopped thread can be let go. */
        stop_threads(freeze, larger(deadline, clock_now() + 10 * MILLISECOND));
        TRY(error);
        text_truncate(&status, 0);
        error = procfs_read_thread(process_directory(freeze->process), id, "status", &status);
        if (!procfs_means_gone(error))
            TRY(error_prefix(error, "cannot stop process %d", id));
        else
            error_free(error);
        /* A main thread that has ended is counted until the rest have. */
        long alive = procfs_number(&status, "\nThreads:") -
                     (procfs_shows_death(&status) && !frozen_threads_find(&freeze->threads, id));
        if (alive <= 0)
            return error_numbered(ESRCH, error_new("process %d has exited", id));
        if ((size_t)alive == freeze->threads.count)
            return NULL;
        if (round > FEWEST_ROUNDS && clock_now() > deadline)
            return error_new("the threads of process %d come and go faster than they can be stopped", id);
    }
}

void freeze_defer_suspension(const struct process *process, int change)
{
    static _Thread_local int holds;
    if (process_was_launched(process))
        return;
    sigset_t suspend;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    sigaddset(&suspend, SIGTTOU);
    holds += change;
    pthread_sigmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &suspend, NULL);
}

struct error *freeze_process(struct process *process, uint64_t patience, struct freeze **out)
{
    *out = NULL;
    TRY(error_prefix(procfs_check_ids(), "cannot stop process %d", process_id(process)));
    freeze_release_stragglers(process);
    struct freeze *freeze = *process_stragglers(process) ?: memory_allocate(1, sizeof *freeze);
    *process_stragglers(process) = NULL;
    freeze->process = process;
    freeze->is_borrowed = process_is_held(process);
    freeze_defer_suspension(process, 1);
    struct error *error = NULL;
    if (freeze->is_borrowed)
        VECTOR_PUSH(&freeze->arena, &freeze->threads, (struct frozen_thread){process_id(process), .is_stopped = true});
    else
        error = stop_all(freeze, clock_now() + patience);
    if (error)
        freeze_destroy(freeze);
    *out = error ? NULL : freeze;
    return error;
}

const struct frozen_threads *freeze_threads(const struct freeze *freeze)
{
    return &freeze->threads;
}

struct error *freeze_check_complete(const struct freeze *freeze)
{
    VECTOR_EACH(thread, &freeze->threads)
        if (!thread->is_stopped)
            return error_new(
                "thread %d of process %d is in an uninterruptible sleep and does not stop; try again later", thread->id,
                process_id(freeze->process));
    return NULL;
}

struct error *freeze_check_alive(const struct freeze *freeze)
{
    VECTOR_EACH(thread, &freeze->threads)
        if (thread->is_stopped && ptrace(PTRACE_GETEVENTMSG, thread->id, NULL, &(long){0}) < 0)
            return error_numbered(
                ESRCH, error_new("process %d was killed while it was being examined", process_id(freeze->process)));
    return NULL;
}

struct error *freeze_get_registers(pid_t thread, struct user_regs_struct *out)
{
    if (!thread_get_registers(thread, out))
        return error_system(errno, "cannot read the registers of thread %d", thread);
    return NULL;
}

struct error *freeze_set_registers(pid_t thread, const struct user_regs_struct *registers)
{
    if (!thread_set_registers(thread, registers))
        return error_system(errno, "cannot set the registers of thread %d", thread);
    return NULL;
}

const struct frozen_thread *freeze_crashed_thread(const struct freeze *freeze)
{
    VECTOR_EACH(thread, &freeze->threads)
        if (thread->is_crashing)
            return thread;
    return NULL;
}

void freeze_tell_remains(const struct process *process, const struct warner *warner)
{
    continuation_tell_remains(process_id(process), process_directory(process), warner);
}

void freeze_end_job_stop(const struct freeze *freeze)
{
    VECTOR_EACH(thread, &freeze->threads)
        interruption_take(thread->id, &thread->interruption);
    syscall(SYS_pidfd_send_signal, process_descriptor(freeze->process), SIGCONT, NULL, 0);
}

struct error *freeze_again(struct freeze *freeze, uint64_t patience)
{
    return stop_all(freeze, clock_now() + patience);
}

/* A stopped thread that cannot be let go is being killed. The process's parent hears of that only once we have reaped
 * them all, and the main thread can be reaped only after the rest. */
static void reap_killed(struct freeze *freeze)
{
    pid_t main_thread = process_id(freeze->process);
    bool main_is_dying = false;
    size_t kept = 0;
    VECTOR_EACH(thread, &freeze->threads) {
        if (!thread->is_stopped)
            freeze->threads.items[kept++] = *thread;
        else if (thread->id == main_thread)
            main_is_dying = true;
        else
            TEMP_FAILURE_RETRY(waitpid(thread->id, NULL, __WALL));
    }
    freeze->threads.count = kept;
    if (!process_was_launched(freeze->process) && !frozen_threads_find(&freeze->threads, main_thread))
        TEMP_FAILURE_RETRY(waitpid(main_thread, NULL, __WALL | (main_is_dying && !kept ? 0 : WNOHANG)));
}

/* Takes them off the list. */
static void release_sleepers(struct freeze *freeze)
{
    int directory = process_directory(freeze->process);
    SCOPED(memory_release) struct {
        pid_t id;
        uint64_t run_time;
    } *sleepers = memory_allocate(freeze->threads.count, sizeof *sleepers);
    size_t count = 0;
    size_t kept = 0;
    VECTOR_EACH(thread, &freeze->threads) {
        if (thread->is_stopped)
            sleeper_avoid_restart(thread->id);
        bool is_sleeper = thread->is_stopped && !thread->signal.si_signo &&
                          sleeper_will_restart(thread->id, process_space(freeze->process));
        sleepers[count].id = thread->id;
        sleepers[count].run_time = is_sleeper ? sleeper_run_time(directory, thread->id) : 0;
        if (is_sleeper && ptrace(PTRACE_DETACH, thread->id, NULL, NULL) == 0)
            count++;
        else
            freeze->threads.items[kept++] = *thread;
    }
    freeze->threads.count = kept;
    uint64_t deadline = clock_now() + SECOND;
    for (size_t index = 0; index < count && kept; index++)
        sleeper_await(directory, sleepers[index].id, sleepers[index].run_time, deadline);
}

bool freeze_thaw(struct freeze *freeze)
{
    if (freeze->is_borrowed)
        return true;
    if (freeze->is_watching)
        error_free(stop_all(freeze, clock_now() + SECOND));
    freeze->is_watching = false;
    poll_threads(freeze);
    /* A process that is about to crash should show the kernel's core its own registers. */
    bool goes_on = !freeze_crashed_thread(freeze) || freeze_crashed_thread(freeze)->is_at_probe;
    VECTOR_EACH(thread, &freeze->threads)
        if (thread->is_stopped && goes_on)
            interruption_release(thread->id, &thread->interruption, thread->signal.si_signo,
                                 process_space(freeze->process));
    if (goes_on && freeze->threads.count > 1)
        release_sleepers(freeze);
    size_t kept = 0;
    VECTOR_EACH(thread, &freeze->threads) {
        if (thread->signal.si_signo)
            ptrace(PTRACE_SETSIGINFO, thread->id, NULL, &thread->signal);
        if (thread->is_stopped && ptrace(PTRACE_DETACH, thread->id, NULL, (long)thread->signal.si_signo) == 0)
            continue;
        freeze->threads.items[kept++] = (struct frozen_thread){thread->id, .is_stopped = thread->is_stopped};
    }
    freeze->threads.count = kept;

    reap_killed(freeze);
    return !freeze->threads.count;
}

void freeze_forget_stragglers(struct process *process)
{
    struct freeze **freeze = process_stragglers(process);
    if (*freeze)
        arena_free(&(*freeze)->arena);
    free(*freeze);
    *freeze = NULL;
}

bool freeze_release_stragglers(struct process *process)
{
    if (*process_stragglers(process) && !freeze_thaw(*process_stragglers(process)))
        return false;
    freeze_forget_stragglers(process);
    return true;
}

void freeze_destroy(struct freeze *freeze)
{
    if (!freeze)
        return;
    struct process *process = freeze->process;
    *process_stragglers(process) = freeze;
    freeze_release_stragglers(process);
    freeze_defer_suspension(process, -1);
}

/* The end of a thread is left for the thaw to collect. */
bool freeze_await_stop(struct freeze *freeze, pid_t thread, siginfo_t *event)
{
    for (unsigned round = 1;; round++) {
        *event = (siginfo_t){0};
        if (waitid(P_PID, thread, event, WSTOPPED | WNOHANG | __WALL) < 0)
            return false;
        if (event->si_pid)
            return true;
        if (round < FEWEST_ROUNDS) {
            sched_yield();
            continue;
        }
        if (has_ended(freeze, thread))
            return false;
        struct timespec span = clock_span(50 * MICROSECOND);
        nanosleep(&span, NULL);
    }
}

void freeze_note_signal(struct freeze *freeze, pid_t id)
{
    struct frozen_thread *thread = frozen_threads_find(&freeze->threads, id);
    if (thread)
        ptrace(PTRACE_GETSIGINFO, id, NULL, &thread->signal);
}
