/* heap_limited SCENE [ARGUMENT]: a sound program that lives near one of its limits, and prints "survived". */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(3)))

enum { PAGE = 4096, MEGABYTE = 1 << 20, LIMIT = 256 * MEGABYTE, STACK = 16 * PAGE };

static void *volatile sink;
static char **arguments;

static void churn(void)
{
    for (int round = 0; round < 3000; round++) {
        sink = malloc(1 + round * 37 % 9000);
        CHECK(sink);
        free(sink = realloc(sink, 50));
    }
}

static void keep(int count)
{
    for (int index = 0; index < count; index++)
        CHECK((sink = malloc(16)));
}

static char *map(size_t size, int protection)
{
    char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

/* All but 5 MB of the limit, by each means in turn. */
static void use_limit(void)
{
    keep(20000);
    churn();
    CHECK(munmap(map(LIMIT - 5 * MEGABYTE, PROT_READ | PROT_WRITE), LIMIT - 5 * MEGABYTE) == 0);
    CHECK((sink = malloc(LIMIT - 5 * MEGABYTE)));
    free(sink);
    CHECK(!(sink = malloc(2L * LIMIT)));
    churn();
}

static int resource(void)
{
    return strcmp(arguments[0], "data") == 0 ? RLIMIT_DATA : RLIMIT_AS;
}

static void limited(void)
{
    struct rlimit limit;
    CHECK(getrlimit(resource(), &limit) == 0 && limit.rlim_cur == LIMIT);
    use_limit();
}

static void limit(void)
{
    keep(20000);
    churn();
    CHECK(setrlimit(resource(), &(struct rlimit){LIMIT, LIMIT}) == 0);
    limited();
}

static void lock(void)
{
    keep(5000);
    churn();
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    keep(5000);
    churn();
    map(MEGABYTE, PROT_READ | PROT_WRITE);
}

static void clockless(void)
{
    CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    churn();
}

static void descriptors(void)
{
    CHECK(close_range(3, ~0U, 0) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}) == 0);
    churn();
    CHECK(open("/dev/null", O_RDONLY) == 3);
    churn();
}

static void mappings(void)
{
    long most = 0;
    FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
    CHECK(file && fscanf(file, "%ld", &most) == 1);
    keep(5000);
    for (long index = 0; index < most - 300; index++)
        map(PAGE, index % 2);
    churn();
}

/* The coroutine has little more room than libc's allocator takes. */
static void cramped(void)
{
    static ucontext_t back, coroutine;
    char *stack = map(STACK, PROT_READ | PROT_WRITE);
    CHECK(mprotect(stack, PAGE, PROT_NONE) == 0);
    for (size_t room = strtoul(arguments[0], NULL, 10); room < 2000; room += 64) {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){stack + PAGE, 0, room};
        coroutine.uc_link = &back;
        makecontext(&coroutine, churn, 0);
        swapcontext(&back, &coroutine);
    }
}

static void *churn_in_thread(void *unused)
{
    churn();
    return unused;
}

static void churn_in_handler(int number)
{
    (void)number;
    churn();
}

static void small_stacks(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, churn_in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    char *stack = map(STACK, PROT_READ | PROT_WRITE);
    CHECK(mprotect(stack, PAGE, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){stack + PAGE, 0, sysconf(_SC_MINSIGSTKSZ) + 1024}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = churn_in_handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    raise(SIGUSR1);
}

/* By its unwind table, its caller's frame is at `frame`. */
void run_on(char *top, char *frame, void (*function)(void));
__asm__("run_on: .cfi_startproc; push %rbp; push %rbx; mov %rsp, %rbx; mov %rsi, %rbp; mov %rdi, %rsp;"
        ".cfi_def_cfa %rbp, 16; call *%rdx; mov %rbx, %rsp; pop %rbx; pop %rbp; ret; .cfi_endproc");

/* Coroutines outlive the stacks of those that started them. */
static void unmapped_stacks(void)
{
    char *stacks[8];
    for (int index = 0; index < 8; index++)
        stacks[index] = map(STACK, PROT_READ | PROT_WRITE);
    for (int index = 1; index < 8; index++)
        run_on(stacks[7] + STACK, stacks[index - 1] + PAGE, churn);
    for (int index = 1; index < 8; index++) {
        CHECK(munmap(stacks[index - 1], STACK) == 0);
        run_on(stacks[7] + STACK, stacks[index - 1] + PAGE, churn);
    }
}

/* Each library takes the place of the one before. They free what the program allocated, and are bound to libc first. */
static void reload(void)
{
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW | RTLD_DEEPBIND);
        CHECK(library);
        void *(*exchange)(void *) = dlsym(library, "exchange");
        free(sink = exchange(malloc(10)));
        CHECK(dlclose(library) == 0);
    }
    CHECK(!dlopen("/absent", RTLD_NOW));
    churn();
    CHECK(dlerror());
}

static void trace_child(void)
{
    churn();
    int status = 0;
    pid_t child = fork();
    if (!child)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || !dlopen("libm.so.6", RTLD_NOW) || raise(SIGSTOP));
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status) && ptrace(PTRACE_CONT, child, NULL, NULL) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    child = fork();
    if (!child)
        _exit(pause());
    long result = ptrace(PTRACE_SEIZE, child, NULL, NULL);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child && result == 0);
}

/* They are blocked and have no handlers, as for signalfd(). */
static void pending_signals(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    CHECK(kill(getpid(), SIGURG) == 0 && kill(getpid(), SIGWINCH) == 0);
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    churn();
    CHECK(sigpending(&set) == 0 && sigismember(&set, SIGURG) && sigismember(&set, SIGWINCH));
}

static void privileged(void)
{
    CHECK(geteuid() == 0 && getuid() != 0 && strcmp(arguments[0], "word") == 0);
}

int main(int count, char **words)
{
#define SCENE(name)                                                                                                    \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        SCENE(limit),       SCENE(limited),         SCENE(lock),       SCENE(clockless),    SCENE(descriptors),
        SCENE(mappings),    SCENE(cramped),         SCENE(reload),     SCENE(small_stacks), SCENE(unmapped_stacks),
        SCENE(trace_child), SCENE(pending_signals), SCENE(privileged), SCENE(churn)};
    arguments = words + 2;
    for (size_t index = 0; count > 1 && index < sizeof scenes / sizeof *scenes; index++) {
        if (strcmp(words[1], scenes[index].name) == 0) {
            scenes[index].play();
            return puts("survived") < 0;
        }
    }
    return 2;
}
