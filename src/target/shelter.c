#include "target/shelter.h"

#include "base/file.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 1 << 20 };

struct job {
    struct error *(*work)(void *context);
    void *context;
    struct error *error;
    bool is_done;
};

/* Yama may let an ordinary user ptrace only descendants, and the shelter has none. */
static bool may_ptrace(void)
{
    SCOPED(text_free) struct text scope = {0};
    error_free(file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope));
    return geteuid() == 0 || !scope.length || scope.bytes[0] == '0';
}

/* In a group of its own, it is spared what is sent to the tracer's. */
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

struct error *shelter_run(struct error *(*work)(void *context), void *context)
{
    struct job job = {work, context};
    char *stack = may_ptrace()
                      ? mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)
                      : MAP_FAILED;
    if (stack == MAP_FAILED)
        return work(context);
    pid_t shelter = clone(do_job, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES, &job);
    if (shelter > 0)
        TEMP_FAILURE_RETRY(waitpid(shelter, NULL, __WALL));
    munmap(stack, STACK_SIZE);
    if (shelter < 0)
        return work(context);
    return job.is_done ? job.error : error_new("the process that was doing fathom's work in it came to an early end");
}
