/* inject_failure all|ptrace NUMBER KIND TARGET COMMAND...
 *
 * Runs the command, and just before its main thread, or a process that stands in for that, makes its NUMBERth system
 * call, or its NUMBERth call of ptrace(), has something go wrong:
 *
 *     kill          it gets SIGKILL
 *     quit, stop    it gets SIGALRM, which it does not expect; or SIGTSTP, as from Ctrl-Z
 *     memory        it gets no more
 *     descriptors   it gets none beyond those that it has
 *     target        the process TARGET is killed
 *
 * This program becomes the command, and a detached helper does the rest. With NUMBER 0 nothing goes wrong, and the
 * calls are counted on standard error. Those of the dynamic loader do not count. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void limit(pid_t process, enum __rlimit_resource resource, rlim_t most)
{
    prlimit(process, resource, &(struct rlimit){most, most}, NULL);
}

static int count_descriptors(pid_t process)
{
    for (int descriptor = 0;; descriptor++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", process, descriptor);
        if (access(path, F_OK) < 0)
            return descriptor;
    }
}

static void strike(const char *kind, pid_t process, pid_t caller, pid_t target)
{
    if (strcmp(kind, "memory") == 0)
        limit(caller, RLIMIT_DATA, 1);
    else if (strcmp(kind, "descriptors") == 0)
        limit(caller, RLIMIT_NOFILE, count_descriptors(process));
    else if (strcmp(kind, "target") == 0)
        kill(target, SIGKILL);
    else
        kill(process, strcmp(kind, "stop") == 0 ? SIGTSTP : strcmp(kind, "quit") == 0 ? SIGALRM : SIGKILL);
}

static void follow(pid_t process, long first_call, long number, const char *kind, pid_t target)
{
    long calls = 0;
    int status = 0;
    for (pid_t caller; (caller = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        struct __ptrace_syscall_info call = {0};
        ptrace(PTRACE_GET_SYSCALL_INFO, caller, sizeof call, &call);
        bool is_entry = call.op == PTRACE_SYSCALL_INFO_ENTRY;
        if (is_entry && ((long)call.entry.nr == first_call || (calls && first_call != SYS_ptrace)) &&
            ++calls == number) {
            strike(kind, process, caller, target);
            return;
        }
        if (is_entry && number == 0 && call.entry.nr == SYS_exit_group)
            fprintf(stderr, "inject_failure: %ld calls\n", calls);
        long signal = call.op == PTRACE_SYSCALL_INFO_NONE && status >> 16 == 0 ? WSTOPSIG(status) : 0;
        ptrace(PTRACE_SYSCALL, caller, NULL, signal);
    }
}

int main(int count, char **words)
{
    pid_t process = getpid();
    int ready[2];
    if (count < 6 || pipe(ready) < 0)
        return 125;
    /* Fathom's main() starts by looking at its standard streams. */
    long first_call = strcmp(words[1], "ptrace") == 0 ? SYS_ptrace : SYS_fcntl;
    /* The process engine works from a child of vfork(), and analyze and dump from one of fork(). */
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEFORK;
    if (fork() == 0) {
        if (fork() == 0 && ptrace(PTRACE_SEIZE, process, NULL, options) == 0 &&
            ptrace(PTRACE_INTERRUPT, process, NULL, NULL) == 0 && write(ready[1], "", 1) == 1)
            follow(process, first_call, strtol(words[2], NULL, 10), words[3], (pid_t)strtol(words[4], NULL, 10));
        _exit(0);
    }
    close(ready[1]);
    if (wait(NULL) < 0 || read(ready[0], &(char){0}, 1) != 1)
        return 125;
    close(ready[0]);
    execv(words[5], words + 5);
    return 125;
}
