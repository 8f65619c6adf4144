/* A thread sleeps for 1.5 s, in poll() if there is an argument. At a line of input, the main thread forbids
 * restart_syscall() to both. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void *sleep_long(void *polls)
{
    struct timespec span = {1, 500000000};
    puts((polls ? poll(&(struct pollfd){.fd = -1}, 1, 1500) : nanosleep(&span, &span)) == 0 ? "slept" : "woken");
    return NULL;
}

int main(int count, char **words)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pthread_t thread;
    setlinebuf(stdout);
    pthread_create(&thread, NULL, sleep_long, count > 1 ? words[1] : NULL);
    puts("ready");
    getchar();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &(struct sock_fprog){4, code}) == 0)
        puts("confined");
    pthread_join(thread, NULL);
    getchar();
    return 0;
}
