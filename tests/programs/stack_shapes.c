/* Reaches shape_leaf() by the way that its argument names. Each way is hard on an unwinder in its own manner. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The statement after a call keeps it from becoming a jump. */
#define KEPT __attribute__((noinline, used))
#define STAY() __asm__ volatile("" ::: "memory")

KEPT void shape_leaf(void)
{
    getppid();
    STAY();
}

static inline __attribute__((always_inline)) void shape_inlined(void)
{
    shape_leaf(); /* the call that is inlined */
    STAY();
}

KEPT void shape_plain(void)
{
    shape_inlined(); /* the call that is not */
    STAY();
}

KEPT int shape_compare(const void *first, const void *second)
{
    shape_leaf();
    return *(const char *)first - *(const char *)second;
}

KEPT void shape_callback(void)
{
    char letters[] = "ba";
    qsort(letters, 2, 1, shape_compare);
    STAY();
}

KEPT void shape_handler(__attribute__((unused)) int number)
{
    shape_leaf();
    _exit(0);
}

/* It is interrupted at its first instruction, so the address before that is another function's. */
KEPT __attribute__((naked)) void shape_trap(void)
{
    __asm__("ud2");
}

KEPT void shape_signal(void)
{
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = shape_handler, .sa_flags = SA_ONSTACK}, NULL);
    shape_trap();
    STAY();
}

KEPT void shape_realigned(void)
{
    _Alignas(64) char aligned[64];
    char varying[getpid() % 64 + 1];
    __asm__ volatile("" : : "r"(aligned), "r"(varying) : "rbx", "memory");
    shape_leaf();
    STAY();
}

KEPT void shape_recurse(int depth)
{
    if (depth)
        shape_recurse(depth - 1);
    else
        shape_leaf();
    STAY();
}

KEPT void shape_deep(void)
{
    shape_recurse(300);
    STAY();
}

KEPT _Noreturn void shape_last(void)
{
    shape_leaf();
    _exit(0);
}

/* Its return address lies beyond its end. */
KEPT void shape_noreturn(void)
{
    shape_last();
}

KEPT void *shape_start(void *nothing)
{
    shape_leaf();
    return nothing;
}

KEPT void shape_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, shape_start, NULL);
    pthread_join(thread, NULL);
}

KEPT void shape_child(void)
{
    if (fork() == 0) {
        shape_leaf();
        _exit(0);
    }
    wait(NULL);
}

/* The vDSO passes a request for this clock on to the kernel. */
KEPT void shape_vdso(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    STAY();
}

/* Runs code that no file holds, and lists it in a perf map unless one is there. */
static inline __attribute__((always_inline)) void generate(const char *code, size_t size)
{
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "wx");
    if (map) {
        (void)fprintf(map, "%lx %zx stale\nnonsense\n%p %zx JS:made up\n", (unsigned long)page, size, page, size);
        (void)fclose(map);
    }
    ((void (*)(void (*)(void)))memcpy(page, code, size))(shape_leaf);
    STAY();
}

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
KEPT void shape_generated(void)
{
    generate("\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
}

/* push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret */
KEPT void shape_pointerless(void)
{
    generate("\x55\x31\xed\xff\xd7\x5d\xc3", 7);
}

/* Calls through a library that it loads, until its input ends. */
KEPT void shape_late(void)
{
    void *library = dlopen(getenv("LATE_LIBRARY"), RTLD_NOW);
    void (*relay)(void (*)(void)) = dlsym(library, "shape_relay");
    while (getchar() != EOF)
        relay(shape_leaf);
}

KEPT void shape_relay(void (*function)(void))
{
    function();
    STAY();
}

#define WAY(name)                                                                                                      \
    {                                                                                                                  \
#name, shape_##name                                                                                            \
    }

/* With a second argument it waits for a line first. */
int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } ways[] = {WAY(plain),  WAY(callback), WAY(signal), WAY(realigned), WAY(deep),        WAY(noreturn),
                WAY(thread), WAY(child),    WAY(vdso),   WAY(generated), WAY(pointerless), WAY(late)};
    if (count > 2) {
        puts("ready");
        (void)fflush(stdout);
        (void)getchar();
    }
    for (size_t index = 0; count > 1 && index < sizeof ways / sizeof *ways; index++)
        if (strcmp(words[1], ways[index].name) == 0)
            ways[index].function();
    return 0;
}
