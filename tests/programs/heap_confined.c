/* heap_confined WAY POLICY [stale | undumpable | LIBRARY]
 *
 * Confines itself on pain of death, goes on using the heap, and prints "survived". With `stale` it also writes to a
 * freed block. Built with -DBARE it installs filters by an instruction of its own; with -DPLUGIN, as soon as it is
 * loaded.
 *
 *   WAY     prctl, syscall, libseccomp, handle (dlsym), thread (one alone), tsync, strict, twice, fork, exec, late
 * (when its input ends), dlopen, dlmopen, launch (runs the rest of its arguments), none POLICY  silent: little but
 * write and exit      allocator: what libc's malloc needs too loader: what it takes to run a program, and no madvise
 * roomy: all but socket no-marks: all but the advice that makes guard pages */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef LIBSECCOMP
#include <seccomp.h>
#endif

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(3)))
#define IS(word, text) (strcmp(word, text) == 0)

enum { MOST_CALLS = 32, THREADS = 3, GUARD_INSTALL = 102 };

static const int silent[] = {SYS_write, SYS_exit, SYS_exit_group, -1};
static const int allocator[] = {SYS_write, SYS_exit, SYS_exit_group, SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, -1};
static const int forbidden_to_loader[] = {SYS_madvise, SYS_gettid, SYS_tgkill, SYS_munlock, -1};
static const int forbidden_marks[] = {SYS_madvise, -1};
static const int forbidden_to_all[] = {SYS_socket, -1};

static const char *way = "syscall", *policy = "allocator";
static void *volatile sink;
static volatile int has_started, should_stop, has_stopped;

static long call(long number, long first, long second, const void *third)
{
#ifdef BARE
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
#else
    return syscall(number, first, second, third, 0L, 0L);
#endif
}

static void confine(void)
{
    int is_strict = IS(policy, "silent") || IS(policy, "allocator");
    const int *calls = IS(policy, "silent")     ? silent
                       : is_strict              ? allocator
                       : IS(policy, "no-marks") ? forbidden_marks
                       : IS(policy, "roomy")    ? forbidden_to_all
                                                : forbidden_to_loader;
    unsigned listed = is_strict ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL_PROCESS;
    unsigned others = is_strict ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW;
#ifdef LIBSECCOMP
    scmp_filter_ctx context = seccomp_init(others);
    for (const int *each = calls; *each >= 0; each++)
        CHECK(seccomp_rule_add(context, listed, *each, 0) == 0);
    CHECK(seccomp_load(context) == 0);
    return;
#endif
    struct sock_filter code[2 * MOST_CALLS] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    struct sock_fprog program = {1, code};
    for (; *calls >= 0; calls++) {
        if (IS(policy, "no-marks")) {
            code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 3);
            code[program.len++] =
                (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2]));
        }
        code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                                           IS(policy, "no-marks") ? GUARD_INSTALL : *calls, 0, 1);
        code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    int (*control)(int, ...) = IS(way, "handle") ? dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl") : (void *)prctl;
    CHECK(control(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    if (IS(way, "strict"))
        CHECK(call(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT, NULL) == 0);
    else if (IS(way, "prctl") || IS(way, "handle"))
        CHECK(control(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    else
        CHECK(call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, IS(way, "tsync") ? SECCOMP_FILTER_FLAG_TSYNC : 0, &program) ==
              0);
}

/* Without leave to grow, it stays within what libc's allocator already has. */
static void churn(int rounds, int may_grow)
{
    char *kept[16] = {0};
    for (int round = 0; round < rounds; round++) {
        size_t size = may_grow && round % 500 == 0 ? 3 << 20 : 1 + round * 37 % 150;
        char **place = &kept[round % 16];
        free(*place);
        sink = *place = calloc(size, 1);
        CHECK(*place && (*place)[size - 1] == 0);
        memset(*place, 7, size);
        sink = *place = realloc(*place, size + 30);
        CHECK(*place && (*place)[size - 1] == 7);
    }
    for (int index = 0; index < 16; index++)
        free(kept[index]);
}

#ifdef PLUGIN
__attribute__((constructor)) static void load(void)
{
    confine();
}
#endif

static void *churn_until_told(void *unused)
{
    churn(100, 0);
    __atomic_add_fetch(&has_started, 1, __ATOMIC_SEQ_CST);
    while (!should_stop)
        churn(100, 0);
    __atomic_add_fetch(&has_stopped, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_exit, 0);
    return unused;
}

static void *confine_and_churn(void *unused)
{
    churn(100, 0);
    confine();
    churn(3000, 0);
    syscall(SYS_exit, 0);
    return unused;
}

/* Nothing is shared between the threads' heaps, so none of them needs futex(). */
static void run_threads(void)
{
    pthread_t thread;
    if (IS(way, "thread")) {
        CHECK(pthread_create(&thread, NULL, confine_and_churn, NULL) == 0);
        churn(3000, 1);
        CHECK(pthread_join(thread, NULL) == 0);
        return;
    }
    for (int index = 0; index < THREADS; index++)
        CHECK(pthread_create(&thread, NULL, churn_until_told, NULL) == 0);
    while (has_started < THREADS)
        usleep(1000);
    confine();
    churn(3000, 0);
    for (should_stop = 1; has_stopped < THREADS;)
        continue;
}

static void set_up(char **words)
{
    if (IS(way, "late")) {
        CHECK(printf("%d ready\n", getpid()) > 0 && fflush(stdout) == 0);
        CHECK(getchar() == EOF);
    }
    if (IS(way, "twice")) {
        policy = "roomy";
        confine();
        policy = words[2];
    }
    if (IS(way, "thread") || IS(way, "tsync"))
        run_threads();
    else if (IS(way, "dlopen"))
        CHECK(dlopen(words[3], RTLD_NOW));
#ifdef LM_ID_NEWLM
    else if (IS(way, "dlmopen"))
        CHECK(dlmopen(LM_ID_NEWLM, words[3], RTLD_NOW));
#endif
    else if (!IS(way, "none"))
        confine();
    if (IS(way, "launch"))
        CHECK(execvp(words[3], words + 3) == 0);
    int status = 0;
    if (IS(way, "fork") && fork())
        exit(wait(&status) < 0 || status);
    if (IS(way, "exec")) {
        words[1] = "none";
        CHECK(execv(words[0], words) == 0);
    }
}

int main(int count, char **words)
{
    way = words[1];
    policy = words[2];
    if (IS(words[count - 1], "undumpable"))
        CHECK(prctl(PR_SET_DUMPABLE, 0L) == 0);
    void *early = sink = malloc(100);
    churn(100, 0);
    set_up(words);
    free(early);
    churn(3000, !IS(policy, "silent"));
    if (IS(words[count - 1], "stale")) {
        free(sink = malloc(48));
        ((volatile char *)sink)[4] = 1; /* NOLINT(clang-analyzer-unix.Malloc) */
    }
    CHECK(write(1, "survived\n", 9) == 9);
    if (IS(way, "strict"))
        syscall(SYS_exit, 0);
    return 0;
}
