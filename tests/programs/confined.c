/* confined HOW [LIBRARY]: calls work() before and after it forbids itself nearly all system calls, or the CPU's
 * counter. Built with LIBRARY defined, it is that library. */
#include "steps.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
    ALLOW(SYS_read),
    ALLOW(SYS_write),
    ALLOW(SYS_exit),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
};
static const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};

static inline __attribute__((always_inline)) long call(long number, long first, long second, const void *third)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

__attribute__((noinline)) long confine(void)
{
    return call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
}

#ifndef LIBRARY
__attribute__((noinline)) long call_any(long number, long first, long second, const void *third)
{
    return call(number, first, second, third);
}

static long forbid_one(unsigned number)
{
    struct sock_filter one[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof one / sizeof *one, one});
}

static volatile long outcome = 1;

static void *confine_all(void *unused)
{
    outcome = call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
    call(SYS_exit, 0, 0, NULL);
    return unused;
}

/* The filter comes while this thread is all but always in a probe. */
static long confine_from_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, confine_all, NULL);
    while (outcome == 1)
        work("meanwhile");
    return outcome;
}

static long forbid(const char *how, const char *library)
{
    if (is(how, "prctl"))
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    if (is(how, "syscall"))
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
    if (is(how, "any-number"))
        return call_any(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    if (is(how, "thread"))
        return confine_from_thread();
    if (is(how, "library"))
        return ((long (*)(void))dlsym(dlopen(library, RTLD_NOW), "confine"))();
    if (is(how, "strict"))
        return call(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL);
    if (is(how, "counter"))
        return call(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV, NULL);
    if (is(how, "no-reboot") || is(how, "no-reads"))
        return forbid_one(is(how, "no-reboot") ? SYS_reboot : SYS_process_vm_readv);
    return confine();
}

int main(int count, char **words)
{
    step("ready");
    work_often("before");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || forbid(words[1], words[count - 1]))
        abort();
    step("confined");
    /* Each page is new to the probes. */
    static char pages[100][4096];
    for (int index = 0; index < 100; index++)
        work(memcpy(pages[index], "after", sizeof "after"));
    step("worked");
    step("survived");
    return (int)call(SYS_exit, 0, 0, NULL);
}
#endif
