#include "target/ptrace/helper_process.h"

#include "base/file.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 1 << 20 };

struct job {
    struct error *(*work)(void *context);
    void *context;
    struct error *error;
    bool is_done;
};

/* Yama may let an ordinary user ptrace only descendants, and the helper process has none. */
static bool may_ptrace(void)
{
    SCOPED(text_free) struct text scope = {0};
    error_free(file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope));
    return geteuid() == 0 || !scope.length || scope.bytes[0] == '0';
}

/* The helper has a process group of its own, so signals for the tracer's group do not reach it. */
static int do_job(void *argument)
{
    struct job *job = argument;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setpgid(0, 0);
    job->error = job->work(job->context);
    job->is_done = true;
    return 0;
}

struct error *helper_process_run(struct error *(*work)(void *context), void *context)
{
    struct job job = {work, context};
    char *stack = may_ptrace()
                      ? mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)
                      : MAP_FAILED;
    if (stack == MAP_FAILED)
        return work(context);
    pid_t helper_process = clone(do_job, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES, &job);
    if (helper_process > 0)
        TEMP_FAILURE_RETRY(waitpid(helper_process, NULL, __WALL));
    munmap(stack, STACK_SIZE);
    if (helper_process < 0)
        return work(context);
    return job.is_done ? job.error : error_new("the process that was doing fathom's work in it came to an early end");
}

sigset_t helper_process_ending_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    static const int others[] = {SIGHUP, SIGQUIT};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        struct sigaction action;
        if (sigaction(others[index], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, others[index]);
    }
    return set;
}

sigset_t helper_process_defer_ending(void)
{
    sigset_t set = helper_process_ending_signals();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &set, &before);
    return before;
}

void helper_process_allow_ending(sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool helper_process_is_ending(void)
{
    sigset_t pending;
    sigset_t set = helper_process_ending_signals();
    sigpending(&pending);
    sigandset(&pending, &pending, &set);
    return !sigisemptyset(&pending);
}

static int await_child(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t event = {0};
        /* The terminal's signals reach a child in our group directly. */
        if (sigwaitinfo(signals, &event) > 0 && event.si_signo != SIGCHLD &&
            (event.si_code != SI_KERNEL || event.si_signo == SIGHUP || getpgid(child) != getpgrp()))
            kill(child, event.si_signo);
    }
    return status;
}

static void leave_group(void)
{
    /* Otherwise it could be stopped for writing to the terminal. */
    (void)signal(SIGTTOU, SIG_IGN);
    setpgid(0, 0);
}

int helper_process_run_command(int (*work)(void *context), void *context, bool launches)
{
    sigset_t signals = helper_process_ending_signals();
    sigset_t before;
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &before);
    /* Were it ignored, the kernel would neither tell of the child's end nor keep its status. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    pid_t child = launches || may_ptrace() ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != parent)
            return EXIT_FAILURE;
        if (!launches)
            leave_group();
    }
    int status = child > 0 ? await_child(child, &signals) : 0;
    (void)signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (child <= 0)
        return work(context);
    if (WIFSIGNALED(status))
        (void)raise(WTERMSIG(status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
