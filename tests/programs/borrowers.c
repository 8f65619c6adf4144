/* borrowers HOW [confined]: starts 20 children that run in this process's memory, while a second thread goes on.
 * HOW is vfork, spawn, clone or sharer. `confined` first forbids getpid() and gettid().
 *
 * work() gets who calls it, and that one's true ids if it may ask for them. A child of posix_spawn() calls dup2(). */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILDREN = 20, STACK_SIZE = 64 << 10 };

static bool is_confined;
static atomic_bool is_over;

__attribute__((noinline)) void work(const char *who, long process, long thread)
{
    __asm__ volatile("nopl 0(%%rax, %%rax)" : : "r"(who), "r"(process), "r"(thread) : "memory");
}

static void work_as(const char *who)
{
    work(who, is_confined ? 0 : syscall(SYS_getpid), is_confined ? 0 : syscall(SYS_gettid));
}

static int be_child(void *unused)
{
    (void)unused;
    work_as("child");
    return 0;
}

static pid_t start_child(const char *how)
{
    static _Alignas(16) char stack[STACK_SIZE];
    pid_t child = 0;
    if (strcmp(how, "spawn") == 0) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, 1, 9);
        posix_spawn(&child, "/bin/true", &actions, NULL, (char *[]){"true", NULL}, environ);
        return child;
    }
    if (strcmp(how, "vfork") != 0)
        return clone(be_child, stack + STACK_SIZE, CLONE_VM | SIGCHLD | (how[0] == 'c' ? CLONE_VFORK : 0), NULL);
    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(be_child(NULL)); /* NOLINT(clang-analyzer-unix.Vfork) */
    return child;
}

static void *go_on(void *calls)
{
    do {
        work_as("thread");
        usleep(20);
        ++*(long *)calls;
    } while (!is_over);
    return NULL;
}

static void confine(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    is_confined = true;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}) != 0)
        err(1, "seccomp");
}

int main(int count, char **arguments)
{
    pthread_t thread;
    long calls = 0;
    if (count > 2)
        confine();
    pthread_create(&thread, NULL, go_on, &calls);
    for (int index = 0; index < CHILDREN; index++) {
        int status = -1;
        if (waitpid(start_child(arguments[1]), &status, 0) < 0 || status != 0)
            errx(1, "a child has failed");
        work_as("parent");
    }
    is_over = true;
    pthread_join(thread, NULL);
    printf("calls %ld\n", calls);
    return 0;
}
