/* Misuses the heap as its first argument says. Other words before it set the scene:
 *
 *   old-kernel   as before Linux 6.13, without guard marks       crowd     so many live blocks that mappings run out
 *   thread       in a second thread, with all signals blocked    child     in a forked process
 *   handler      with a handler that would hide the fault */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(3)))

static void *volatile sink;

static KEPT char *make_block(size_t size)
{
    sink = malloc(size);
    return sink;
}

static KEPT void drop_block(void *block)
{
    sink = block;
    free(sink);
    sink = NULL;
}

static KEPT void write_byte(volatile char *block, long offset)
{
    block[offset] = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static KEPT void read_byte(const volatile char *block, long offset)
{
    (void)block[offset];
}

static void *churn(void *seed)
{
    static void *shared[64];
    unsigned state = (uintptr_t)seed;
    for (int round = 0; round < 3000; round++) {
        size_t size = rand_r(&state) % (round % 100 ? 300 : 200000);
        char *block = calloc(size + 1, 1);
        CHECK(block[size] == 0 && block[0] == 0);
        memset(block, 7, size + 1);
        block = realloc(block, 2 * size + 1);
        CHECK(block[size] == 7);
        free(__atomic_exchange_n(&shared[rand_r(&state) % 64], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

static void behave(void)
{
    pthread_t threads[3];
    for (uintptr_t index = 0; index < 3; index++)
        pthread_create(&threads[index], NULL, churn, (void *)index);
    for (int round = 0, status = 0; round < 20; round++) {
        if (fork() == 0) {
            drop_block(make_block(100));
            exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
    for (size_t alignment = 8; alignment <= 1 << 21; alignment *= 2) {
        void *block = NULL;
        CHECK(posix_memalign(&block, alignment, 100) == 0);
        sink = block;
        CHECK((uintptr_t)sink % alignment == 0 && malloc_usable_size(block) >= 100);
        drop_block(memset(block, 1, malloc_usable_size(block)));
    }
    volatile size_t huge = SIZE_MAX / 2;
    CHECK(!make_block(huge) && errno == ENOMEM && !(sink = calloc(huge, 4)));
    drop_block(make_block(0));
    drop_block(NULL);
}

static void *misuse(void *name)
{
    static char not_heap[32];
    char *block = make_block(strcmp(name, "large") == 0 ? 1 << 20 : strstr(name, "slack") ? 13 : 48);
    if (strcmp(name, "overrun") == 0)
        write_byte(block, 48);
    if (strcmp(name, "overread") == 0)
        read_byte(block, 50);
    if (strcmp(name, "large") == 0)
        write_byte(block, 1 << 20);
    if (strstr(name, "slack"))
        write_byte(block, 13);
    if (strcmp(name, "underrun") == 0)
        write_byte(block, -1);
    if (strcmp(name, "interior") == 0)
        drop_block(block + 8);
    if (strcmp(name, "static") == 0)
        drop_block(not_heap);
    if (strcmp(name, "null") == 0)
        write_byte(sink = NULL, 8);
    if (strcmp(name, "none") == 0)
        behave();
    if (strcmp(name, "slack-kept") != 0)
        drop_block(block);
    for (int round = 0; round < 1000; round++)
        free(sink = malloc(48));
    if (strcmp(name, "stale-read") == 0)
        read_byte(block, 4);
    if (strcmp(name, "stale-write") == 0)
        write_byte(block, 4);
    if (strcmp(name, "twice") == 0)
        drop_block(block);
    for (int round = 0; strcmp(name, "often") == 0 && round < 100000; round++) {
        drop_block(block = make_block(48));
        read_byte(block, 4);
    }
    return NULL;
}

static void refuse_guard_marks(char **command)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 102, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
    CHECK(execv("/proc/self/exe", command) == 0);
}

static void crowd(void)
{
    long limit = 0;
    FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
    CHECK(file && fscanf(file, "%ld", &limit) == 1);
    for (long index = 0; index < limit / 2; index++)
        CHECK(make_block(16));
    for (int index = 0; index < 1000; index++) /* the program can still map things */
        CHECK(mmap(NULL, 4096, index % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void hide(int signal)
{
    _exit(signal == SIGSEGV ? 0 : 3);
}

int main(int count, char **words)
{
    char *name = words[count - 1];
    for (int index = 1; index < count - 1; index++) {
        if (strcmp(words[index], "old-kernel") == 0)
            refuse_guard_marks(words + index);
        if (strcmp(words[index], "crowd") == 0)
            crowd();
        if (strcmp(words[index], "handler") == 0)
            signal(SIGSEGV, hide);
        if (strcmp(words[index], "child") == 0 && fork())
            return wait(NULL) < 0;
        if (strcmp(words[index], "thread") == 0) {
            sigset_t all;
            pthread_t thread;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, NULL);
            return pthread_create(&thread, NULL, misuse, name) || pthread_join(thread, NULL);
        }
    }
    misuse(name);
    puts("survived");
    return 0;
}
