/* A thread sleeps for 1.5 s. At a line of input, the main thread forbids restart_syscall() to both. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void *sleep_long(void *unused)
{
    struct timespec span = {1, 500000000};
    puts(nanosleep(&span, &span) == 0 ? "slept" : "woken");
    return unused;
}

int main(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pthread_t thread;
    setlinebuf(stdout);
    pthread_create(&thread, NULL, sleep_long, NULL);
    puts("ready");
    getchar();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &(struct sock_fprog){4, code}) == 0)
        puts("confined");
    pthread_join(thread, NULL);
    getchar();
    return 0;
}
