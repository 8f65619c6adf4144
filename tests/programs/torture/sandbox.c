/* Threads that forbid themselves things. A filter kills the process for any call that this program does not make,
 * such as restart_syscall, process_vm_readv, memfd_create and prctl(PR_GET_NAME). */
#include "torture.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
/* For a thread to work, sleep, complain and end. */
static const int thread_calls[] = {
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_write, SYS_futex, SYS_rt_sigprocmask, SYS_madvise, SYS_exit,
    SYS_exit_group,
};

/* For all other activities, and for the dynamic loader. */
static const int process_calls[] = {
    SYS_mmap, SYS_munmap, SYS_mprotect, SYS_brk, SYS_openat, SYS_close, SYS_read, SYS_pread64, SYS_newfstatat,
    SYS_fstat, SYS_access, SYS_readlink, SYS_ftruncate, SYS_clone, SYS_clone3, SYS_vfork, SYS_execve, SYS_wait4,
    SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_arch_prctl, SYS_prlimit64, SYS_getrandom,
    SYS_sched_getaffinity, SYS_getpid, SYS_gettid, SYS_getuid, SYS_tgkill, SYS_rt_tgsigqueueinfo, SYS_rt_sigaction,
    SYS_rt_sigreturn, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
    SYS_pipe2, SYS_socketpair, SYS_setsockopt, SYS_sendto, SYS_recvfrom, SYS_writev, SYS_poll, SYS_pselect6,
    SYS_epoll_create1, SYS_epoll_wait, SYS_seccomp, SYS_readlinkat,
};
/* clang-format on */

static const int process_prctl_options[] = {PR_SET_NO_NEW_PRIVS, PR_SET_SECCOMP, PR_SET_TSC, PR_GET_TSC};

struct filter {
    struct sock_filter code[256];
    unsigned short length;
};

static void add(struct filter *filter, struct sock_filter instruction)
{
    REQUIRE(filter->length < COUNT(filter->code));
    filter->code[filter->length++] = instruction;
}

static void allow(struct filter *filter, const int *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, values[i], 0, 1));
        add(filter, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    }
}

static struct sock_fprog write_filter(struct filter *filter, bool is_for_process)
{
    const struct sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    filter->length = 0;
    add(filter, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    allow(filter, thread_calls, COUNT(thread_calls));
    if (is_for_process) {
        allow(filter, process_calls, COUNT(process_calls));
        add(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 1, 0));
        add(filter, kill);
        add(filter, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)));
        allow(filter, process_prctl_options, COUNT(process_prctl_options));
    }
    add(filter, kill);
    return (struct sock_fprog){filter->length, filter->code};
}

static inline __attribute__((always_inline)) long bare_call(long number, long first, long second, long third)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

/* No study of the code can tell which call this instruction makes. */
static NOINLINE long hidden_call(long number, long first, long second, long third)
{
    volatile long hidden = number;
    return bare_call(hidden, first, second, third);
}

enum way { BY_SYSCALL_FUNCTION, BY_INSTRUCTION, BY_HIDDEN_INSTRUCTION, BY_PRCTL_FUNCTION, WAYS };

/* A macro, so that the number is a constant at the instruction. */
#define CALL(way, number, ...)                                                                                         \
    ((way) == BY_INSTRUCTION          ? bare_call(number, __VA_ARGS__)                                                 \
     : (way) == BY_HIDDEN_INSTRUCTION ? hidden_call(number, __VA_ARGS__)                                               \
                                      : syscall(number, __VA_ARGS__))

static long call_prctl(enum way way, int option, long first, long second)
{
    return way == BY_PRCTL_FUNCTION ? prctl(option, first, second) : CALL(way, SYS_prctl, option, first, second);
}

static void *live_under_filter(void *argument)
{
    uint64_t random = (uintptr_t)argument;
    struct filter filter;
    struct sock_fprog program = write_filter(&filter, false);
    enum way way = draw(&random) % WAYS;
    uint64_t value = work_until(draw_deadline(&random, 400 * MILLISECOND), 1);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    if (way == BY_PRCTL_FUNCTION || draw(&random) % 2)
        REQUIRE(call_prctl(way, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&program) == 0);
    else
        REQUIRE(CALL(way, SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program) == 0);
    value += draw(&random);
    return (void *)work_until(draw_deadline(&random, 300 * MILLISECOND), value);
}

uint64_t filter_one_thread(uint64_t random)
{
    return join_thread(start_thread(live_under_filter, (void *)random));
}

uint64_t filter_all_threads(uint64_t random)
{
    struct filter filter;
    struct sock_fprog program = write_filter(&filter, true);
    enum way way = draw(&random) % BY_PRCTL_FUNCTION;
    uint64_t value = draw(&random);
    value = work_until(draw_deadline(&random, 700 * MILLISECOND), value);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    long obstacle; /* a thread of the last stage that had its own filter, and has not quite gone */
    while ((obstacle = CALL(way, SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, (long)&program)) > 0)
        nap(MILLISECOND);
    REQUIRE(obstacle == 0);
    return work("filtered", value);
}

static void *inherit_ban(void *argument)
{
    return (void *)work("inherited", (uintptr_t)argument);
}

uint64_t forbid_time_stamp_counter(uint64_t random)
{
    enum way way = draw(&random) % WAYS;
    uint64_t value = draw(&random);
    value = work_until(draw_deadline(&random, 200 * MILLISECOND), value);
    REQUIRE(call_prctl(way, PR_SET_TSC, PR_TSC_SIGSEGV, 0) == 0);
    value = join_thread(start_thread(inherit_ban, (void *)value));
    value = work_until(draw_deadline(&random, 400 * MILLISECOND), value);
    int mode = 0;
    REQUIRE(prctl(PR_GET_TSC, &mode) == 0 && mode == PR_TSC_SIGSEGV);
    REQUIRE(call_prctl(way, PR_SET_TSC, PR_TSC_ENABLE, 0) == 0);
    return value;
}
