/* unruly HOW: calls work() while it does something that a probe inside the process must survive.
 *
 *     strict, strict-call, no-counter   forbids itself rdtsc between two calls
 *     asks-strict                       only asks, as libseccomp does, whether there is a strict mode
 *     foreign-threads                   forbids itself gettid, and has no thread id where glibc keeps it
 *     jump, linger                      once a signal finds it outside its own code, jumps out of the handler, or stays
 *     fork                              or forks, 20 times, and both processes return from the handler
 *     signals                           prints which of SIGUSR1 and SIGUSR2 it got
 *
 * Then it prints "waiting", and calls work(2) once for each line of input. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SAY(text) (void)!write(STDOUT_FILENO, text "\n", sizeof(text))

extern char __executable_start[], etext[];

static sigjmp_buf outside;
static volatile sig_atomic_t lingers, has_lingered, forks_left, is_child;

__attribute__((noinline)) void work(int stage)
{
    __asm__ volatile("nop; nop; nop; nop; nop" : : "r"(stage) : "memory");
}

/* A clause that makes system calls spends most of its time in them, and a signal comes as one returns. */
static void interrupt(int number, siginfo_t *details, void *context)
{
    const char *place = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    (void)number, (void)details;
    if (has_lingered || (place >= __executable_start && place < etext) || memcmp(place - 2, "\x0f\x05", 2) != 0)
        return;
    if (forks_left) {
        is_child = fork() == 0;
        has_lingered = is_child || (wait(NULL) > 0 && --forks_left == 0);
        ualarm(has_lingered ? 0 : 2000, has_lingered ? 0 : 2000);
        return;
    }
    ualarm(0, 0);
    if (!lingers)
        siglongjmp(outside, 1);
    SAY("lingering");
    has_lingered = read(STDIN_FILENO, &(char){0}, 1) >= 0;
}

static void work_until_interrupted(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = interrupt, .sa_flags = SA_SIGINFO}, NULL);
    if (sigsetjmp(outside, 1))
        return;
    long calls = 0;
    for (ualarm(20000, 20000); !has_lingered; calls++)
        work(0);
    if (is_child)
        _exit(0);
    if (!lingers)
        dprintf(STDOUT_FILENO, "calls %ld\n", calls);
}

static void tell_signal(int number)
{
    if (number == SIGUSR1)
        SAY("first");
    else
        SAY("second");
}

static void forbid_thread_ids(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    __asm__ volatile("movl $0, %fs:0x2d0");
    SAY("ready");
    if (read(STDIN_FILENO, &(char){0}, 1) < 0)
        exit(1);
    work(1);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}))
        exit(1);
}

int main(int count, char **words)
{
    const char *how = words[count - 1];
    signal(SIGUSR1, tell_signal);
    signal(SIGUSR2, tell_signal);
    forks_left = strcmp(how, "fork") == 0 ? 20 : 0;
    lingers = strcmp(how, "linger") == 0;
    if (strcmp(how, "foreign-threads") == 0)
        forbid_thread_ids();
    else
        work(1);
    if (strcmp(how, "strict") == 0)
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    else if (strcmp(how, "strict-call") == 0 || strcmp(how, "asks-strict") == 0)
        syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, how[0] == 'a', NULL);
    else if (strcmp(how, "no-counter") == 0)
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    else if (strcmp(how, "jump") == 0 || lingers || forks_left)
        work_until_interrupted();
    SAY("waiting");
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        work(2);
    SAY("survived");
    return (int)syscall(SYS_exit, 0);
}
