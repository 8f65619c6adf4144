#include "target/ptrace/process_tree.h"

#include "base/clock.h"
#include "base/file.h"
#include "machine/ptrace.h"
#include "target/live_snapshot.h"
#include "target/process/launch.h"
#include "target/ptrace/continuation.h"
#include "target/ptrace/signal_burst.h"
#include "target/ptrace/stop_codes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_LIMIT = 1 << 20 };

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        sigaddset(&set, numbers[index]);
    return set;
}

static void forget(struct process_tree *tree, pid_t thread)
{
    for (size_t index = 0; index < tree->members.count; index++) {
        if (tree->members.items[index] == thread) {
            tree->members.items[index] = tree->members.items[--tree->members.count];
            tree->interruptions.items[index] = tree->interruptions.items[--tree->interruptions.count];
            return;
        }
    }
}

/* Makes the thread a member, if it is new. */
static struct interruption *remember(struct process_tree *tree, pid_t thread)
{
    for (size_t index = 0; index < tree->members.count; index++)
        if (tree->members.items[index] == thread)
            return &tree->interruptions.items[index];
    VECTOR_PUSH(&tree->arena, &tree->members, thread);
    VECTOR_PUSH(&tree->arena, &tree->interruptions, (struct interruption){0});
    return &tree->interruptions.items[tree->interruptions.count - 1];
}

struct error *process_tree_start(char *const *arguments, struct process_tree *out, struct process_tree_event *first)
{
    sigset_t set = awaited_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct error *error = launch_start(arguments, &limit, &out->command);
    if (out->command)
        remember(out, out->command);
    TRY(error_prefix(error, "cannot run %s", arguments[0]));
    long options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SETOPTIONS, out->command, NULL, options) < 0)
        return error_system(errno, "cannot follow the children of %s", arguments[0]);
    /* launch_start() leaves the stop to be reported again. */
    waitpid(out->command, NULL, WNOHANG | __WALL);
    *first = (struct process_tree_event){PROCESS_TREE_EXEC, out->command};
    return NULL;
}

static void join_burst(struct process_tree *tree, pid_t process, pid_t stopped)
{
    for (size_t index = 0; index < tree->members.count; index++) {
        pid_t member = tree->members.items[index];
        if (tgkill(process, member, 0) == 0 || errno != ESRCH)
            signal_burst_join(member, &tree->interruptions.items[index], member == stopped);
    }
}

static void resume(struct process_tree *tree, pid_t thread, int signal)
{
    struct interruption *interruption = remember(tree, thread);
    if (interruption->is_taken)
        interruption_resume(thread, interruption, signal);
    pid_t process = signal_burst_begins(thread, interruption, signal);
    if (process)
        join_burst(tree, process, thread);
    const struct process_tree_observer *observer = &tree->observer;
    bool wants_calls = signal_burst_wants_calls(interruption) ||
                       (observer->wants_calls && observer->wants_calls(observer->context, thread));
    ptrace(wants_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread, NULL, (long)signal);
}

static bool is_taken_over(const struct process_tree *tree, pid_t thread, int status)
{
    return tree->observer.on_status && tree->observer.on_status(tree->observer.context, thread, status);
}

void process_tree_release(struct process_tree *tree, pid_t thread, int signal)
{
    struct interruption *interruption = remember(tree, thread);
    interruption_take(thread, interruption);
    interruption_resume(thread, interruption, signal);
    if (ptrace(PTRACE_DETACH, thread, NULL, (long)signal) == 0)
        forget(tree, thread);
}

static bool is_job_stop(int status)
{
    return status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
}

/* Under ptrace, even a signal that is ignored wakes its thread. */
static void note_stop(struct process_tree *tree, pid_t thread, int status)
{
    struct interruption *interruption = remember(tree, thread);
    if (WSTOPSIG(status) == SYSCALL_STOP)
        interruption_take_call_stop(thread, interruption);
    else if (is_job_stop(status))
        interruption_take_job_stop(thread, interruption);
    else if (status >> 16 == PTRACE_EVENT_EXEC)
        *interruption = (struct interruption){0};
    else
        interruption_take(thread, interruption);
}

static void sample_members(struct process_tree *tree, uint64_t now)
{
    for (size_t index = 0; index < tree->members.count; index++)
        interruption_sample(tree->members.items[index], &tree->interruptions.items[index]);
    tree->next_round = interruption_next_round(now);
}

/* True for a stop that the caller should hear of. Any other is dealt with. */
static bool take_stop(struct process_tree *tree, pid_t thread, int status, struct process_tree_event *event)
{
    int signal = WSTOPSIG(status);
    int cause = status >> 16;
    if (signal == SYSCALL_STOP) {
        resume(tree, thread, 0);
        return false;
    }
    if (cause == PTRACE_EVENT_EXEC) {
        unsigned long former = 0;
        ptrace(PTRACE_GETEVENTMSG, thread, NULL, &former);
        forget(tree, (pid_t)former);
        remember(tree, thread);
        *event = (struct process_tree_event){PROCESS_TREE_EXEC, thread};
        return true;
    }
    if (!cause && signal_is_crash(signal)) {
        *event = (struct process_tree_event){PROCESS_TREE_FAULT, thread, {.si_signo = signal}};
        ptrace(PTRACE_GETSIGINFO, thread, NULL, &event->signal);
        return true;
    }
    if (is_job_stop(status)) {
        interruption_resume(thread, remember(tree, thread), 0);
        ptrace(PTRACE_LISTEN, thread, NULL, NULL);
    } else {
        resume(tree, thread, cause ? 0 : signal);
    }
    return false;
}

static void take_end(struct process_tree *tree, pid_t thread, int status)
{
    forget(tree, thread);
    if (thread == tree->command && !tree->has_ended) {
        tree->status = status;
        tree->has_ended = true;
    }
}

/* A terminal sends its signals to the command too. Once the command has ended, the processes that it left get them. */
static void pass_on(const struct process_tree *tree, const siginfo_t *signal)
{
    if (!tree->has_ended && signal->si_code != SI_KERNEL)
        kill(tree->command, signal->si_signo);
    VECTOR_EACH(member, &tree->members)
        if (tree->has_ended && process_tree_process_of(*member) == *member)
            kill(*member, signal->si_signo);
}

void process_tree_next(struct process_tree *tree, struct process_tree_event *event)
{
    if (event->thread)
        resume(tree, event->thread, event->signal.si_signo);
    sigset_t set = awaited_signals();
    for (uint64_t deadline = clock_now() + SECOND;;) {
        int status = 0;
        pid_t thread = waitpid(-1, &status, WNOHANG | __WALL);
        if (thread > 0 && WIFSTOPPED(status))
            note_stop(tree, thread, status);
        bool is_ours = thread > 0 && !is_taken_over(tree, thread, status);
        if (is_ours && !WIFSTOPPED(status))
            take_end(tree, thread, status);
        else if (is_ours && take_stop(tree, thread, status, event))
            return;
        uint64_t now = clock_now();
        if (thread < 0 || now >= deadline) {
            *event = (struct process_tree_event){thread < 0 ? PROCESS_TREE_GONE : PROCESS_TREE_QUIET};
            return;
        }
        if (now >= tree->next_round)
            sample_members(tree, now);
        siginfo_t signal;
        struct timespec patience = clock_span(thread ? 0 : smaller(deadline, tree->next_round) - now);
        if (sigtimedwait(&set, &signal, &patience) > 0 && signal.si_signo != SIGCHLD)
            pass_on(tree, &signal);
    }
}

void process_tree_end(struct process_tree *tree)
{
    /* An id cannot be used again until its tracer has waited for it. */
    VECTOR_EACH(member, &tree->members)
        kill(*member, SIGKILL);
    int status = 0;
    for (pid_t thread = 0; tree->command && (thread = waitpid(-1, &status, __WALL)) > 0;)
        if (WIFSTOPPED(status))
            kill(thread, SIGKILL);
    arena_free(&tree->arena);
    *tree = (struct process_tree){0};
}

pid_t process_tree_process_of(pid_t thread)
{
    char path[40];
    (void)snprintf(path, sizeof path, "/proc/%d/status", thread);
    SCOPED(text_free) struct text status = {0};
    error_free(file_read(path, STATUS_LIMIT, &status));
    return (pid_t)procfs_number(&status, "\nTgid:");
}

static void note_registers(struct thread *thread)
{
    if (!thread_get_registers(thread->id, &thread->registers))
        return;
    continuation_leave(thread->id, &thread->registers, &(uint64_t){0}, &(bool){0});
    thread->extent = REGISTERS_ALL;
}

struct error *process_tree_snapshot(struct process *process, const struct process_tree_event *fault,
                                    struct snapshot **out)
{
    TRY(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, out));
    struct threads *threads = &(*out)->threads;
    VECTOR_EACH(thread, threads) {
        if (thread->id == fault->thread) {
            struct thread faulted = *thread;
            *thread = threads->items[0];
            threads->items[0] = faulted;
            note_registers(threads->items);
            (*out)->signal = fault->signal;
            return NULL;
        }
    }
    return error_system(ESRCH, "thread %d has gone", fault->thread);
}

void process_tree_stop_others(struct snapshot *snapshot)
{
    struct threads *threads = &snapshot->threads;
    for (size_t index = 1; index < threads->count; index++)
        ptrace(PTRACE_INTERRUPT, threads->items[index].id, NULL, NULL);
    uint64_t deadline = clock_now() + SECOND;
    for (size_t index = 1; index < threads->count; index++) {
        struct thread *thread = &threads->items[index];
        siginfo_t change = {0};
        while (waitid(P_PID, thread->id, &change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
               !change.si_pid && clock_now() < deadline)
            usleep(100);
        note_registers(thread);
    }
}

struct error *process_tree_check_stopped(const struct process_tree_event *fault)
{
    if (ptrace(PTRACE_GETEVENTMSG, fault->thread, NULL, &(long){0}) < 0)
        return error_numbered(ESRCH, error_new("it was killed while it was being examined"));
    return NULL;
}

bool process_tree_fault_is_fatal(struct process *process, const struct process_tree_event *fault)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(process_directory(process), "status", &status));
    return procfs_shows_default_action(&status, fault->signal.si_signo);
}
