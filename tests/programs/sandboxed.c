/* sandboxed [main|thread [LIBRARY]]
 *
 * Calls note() before and after it forbids itself process_vm_readv and socketpair, on pain of death. With an argument,
 * that thread alone is confined, and then loads the library and waits for its input to end. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

__attribute__((noinline)) void note(const char *text)
{
    puts(text);
    fflush(stdout);
}

static void *confine(void *context)
{
    char **arguments = context;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socketpair, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    note("free");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}))
        exit(1);
    note("confined");
    if (arguments[1] && arguments[2] && !dlopen(arguments[2], RTLD_NOW))
        exit(1);
    while (arguments[1] && getchar() != EOF)
        continue;
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    if (count > 1 && strcmp(arguments[1], "thread") == 0)
        return pthread_create(&thread, NULL, confine, arguments) || pthread_join(thread, NULL);
    confine(arguments);
    return 0;
}
