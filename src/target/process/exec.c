/* The thread is stepped from one system call to the next, and never given a breakpoint: if the tracer dies, it simply
 * runs on. */
#include "target/process/exec.h"

#include "base/clock.h"
#include "machine/ptrace.h"
#include "target/process/procfs.h"
#include "target/ptrace/stop_codes.h"
#include "target/space.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#define PATIENCE (2 * SECOND)
enum { EAGER_ROUNDS = 100 };

struct error *exec_intercept(pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, NULL, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)) < 0 ||
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) < 0)
        return error_system(errno, "cannot stop it");
    return NULL;
}

/* False if the thread has ended. An exec gives it the id of the process, and the main thread is gone by then. */
static bool await_stop(struct process *process, pid_t *thread, uint64_t deadline, int *stop)
{
    for (unsigned round = 0;; round++) {
        bool is_child = *thread == process_id(process) && process_was_launched(process);
        siginfo_t event = {0};
        if (waitid(P_PID, *thread, &event, WSTOPPED | (is_child ? 0 : WEXITED) | WNOHANG | __WALL) < 0) {
            if (*thread == process_id(process))
                return false;
            *thread = process_id(process);
        }
        *stop = event.si_status;
        if (event.si_pid)
            return event.si_code == CLD_TRAPPED;
        if (round < EAGER_ROUNDS) {
            sched_yield();
            continue;
        }
        if (clock_now() > deadline)
            ptrace(PTRACE_INTERRUPT, *thread, NULL, NULL);
        struct timespec span = clock_span(50 * MICROSECOND);
        nanosleep(&span, NULL);
    }
}

static bool has_failed(pid_t thread)
{
    struct user_regs_struct registers = {0};
    thread_get_registers(thread, &registers);
    int64_t number = thread_system_call(&registers);
    return (number == SYS_execve || number == SYS_execveat) && !thread_awaits_result(&registers);
}

bool exec_await(struct process *process, pid_t thread)
{
    uint64_t deadline = clock_now() + PATIENCE;
    for (int stop = 0; await_stop(process, &thread, deadline, &stop);) {
        if (stop == EXEC_STOP) {
            process_hold(process);
            return true;
        }
        long signal = stop == SYSCALL_STOP || stop >> 8 ? 0 : stop;
        bool is_job_stop = stop >> 8 == PTRACE_EVENT_STOP && (stop & 0xff) != SIGTRAP;
        bool is_over = is_job_stop || clock_now() > deadline || (stop == SYSCALL_STOP && has_failed(thread));
        if (ptrace(is_over ? PTRACE_DETACH : PTRACE_SYSCALL, thread, NULL, signal) == 0 && is_over)
            break;
    }
    return false;
}

bool exec_is_privileged(struct process *process, int from, uint64_t path)
{
    SCOPED(arena_free) struct arena arena = {0};
    char name[PATH_MAX] = "";
    for (size_t done = 0; path && done < sizeof name - 1 && (!done || name[done - 1]); done++)
        error_free(space_read(process_space(process), path + done, &name[done], 1));
    const char *start = *name == '/' ? "root" : from == AT_FDCWD ? "cwd" : arena_format(&arena, "fd/%d", from);
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(process));
    const char *file = arena_format(&arena, "/proc/self/fd/%d/%s%s%s", living.directory, start, *name ? "/" : "", name);
    struct stat status;
    return stat(file, &status) == 0 &&
           (status.st_mode & (S_ISUID | S_ISGID) || getxattr(file, "security.capability", NULL, 0) > 0);
}
