/* Hangs, or idles, in the way that its argument names. Prints "ready" just before its main thread does. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef __GLIBC__
#define PTHREAD_MUTEX_ADAPTIVE_NP PTHREAD_MUTEX_NORMAL
#endif

pthread_mutex_t accounts, ledger, audit;
pthread_rwlock_t catalog = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t work = PTHREAD_COND_INITIALIZER;
sem_t slots;
static sem_t started;
static const char *how;
static volatile long sink;

static int is(const char *name)
{
    return strcmp(how, name) == 0;
}

static void ready(void)
{
    puts("ready");
    fflush(stdout);
}

static pthread_t start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, body, argument);
    sem_wait(&started);
    return thread;
}

static void *outlive_main(void *unused)
{
    pthread_mutex_lock(&accounts);
    sem_post(&started);
    ready();
    pthread_mutex_lock(&accounts);
    return unused;
}

static void make_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, is("recursive")    ? PTHREAD_MUTEX_RECURSIVE
                                     : is("errorcheck") ? PTHREAD_MUTEX_ERRORCHECK
                                     : is("adaptive")   ? PTHREAD_MUTEX_ADAPTIVE_NP
                                                        : PTHREAD_MUTEX_NORMAL);
    pthread_mutexattr_setrobust(&kind, is("robust") ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
    pthread_mutexattr_setprotocol(&kind, is("inherit") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutexattr_setpshared(&kind, is("shared"));
    pthread_mutex_init(mutex, &kind);
}

/* The word that the kernel marks is the first in glibc's mutex, and the second in musl's. */
static int has_waiter(const volatile int *mutex)
{
    return mutex[0] < 0 || mutex[1] < 0;
}

static void *reconcile(void *second)
{
    pthread_setname_np(pthread_self(), "reconciler");
    pthread_mutex_lock(second);
    sem_post(&started);
    /* The kernel refuses the second thread of such a cycle to ask, which should be this one. */
    while (is("inherit") && !has_waiter(second))
        sched_yield();
    if (is("rwlock-read"))
        pthread_rwlock_rdlock(&catalog);
    else if (is("rwlock-write"))
        pthread_rwlock_wrlock(&catalog);
    else if (is("timed"))
        pthread_mutex_timedlock(&accounts, &(struct timespec){time(NULL) + 3600, 0});
    else
        pthread_mutex_lock(&accounts);
    return NULL;
}

static void *tick(void *unused)
{
    for (sem_post(&started);; usleep(5000))
        sink++;
    return unused;
}

static void transfer(void)
{
    static pthread_mutex_t *block;
    block = is("heap") ? malloc(2048 * sizeof(pthread_mutex_t)) : NULL;
    pthread_mutex_t *second = block ? block + 1024 : &ledger;
    make_mutex(second);
    pthread_mutex_lock(&accounts);
    pthread_rwlock_wrlock(&catalog);
    if (is("ticking"))
        start(tick, NULL);
    pthread_t other = start(reconcile, second);
    ready();
    if (is("join"))
        pthread_join(other, NULL);
    pthread_mutex_lock(second);
    sink++;
}

static void *hold(void *mutex)
{
    pthread_mutex_lock(mutex);
    sem_post(&started);
    if (mutex == &ledger)
        pthread_mutex_lock(&audit);
    while (mutex == &audit)
        sleep(3600);
    return NULL;
}

static void *idle(void *kind)
{
    sem_post(&started);
    if (kind == &slots)
        sem_wait(&slots);
    pthread_mutex_lock(&audit);
    while (!sink)
        pthread_cond_wait(&work, &audit);
    return NULL;
}

static void serve_nobody(long threads, size_t bytes)
{
    char *memory = malloc(bytes + 1);
    memset(memory, 'x', bytes);
    __asm__ volatile("" : : "r"(memory) : "memory");
    start(idle, &slots);
    for (long index = 2; index < threads; index++)
        start(idle, NULL);
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN, {0}});
    ready();
    puts(epoll_wait(poller, &(struct epoll_event){0}, 1, -1) < 0 ? "interrupted" : "finished");
}

static void lock_file(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (is("flock"))
        flock(file, LOCK_EX);
    else
        fcntl(file, is("posix-lock") ? F_SETLKW : F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_len = 10});
}

/* The parent waits for its child's end, and the child for something that only the parent can give. */
static void wait_across_processes(const char *path)
{
    static char flood[1 << 20];
    int ends[2];
    pthread_mutex_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    make_mutex(shared);
    pthread_mutex_lock(shared);
    if (path)
        lock_file(path);
    if (pipe(ends) == 0 && fork() == 0) {
        close(ends[0]);
        if (path)
            lock_file(path);
        else if (is("shared"))
            pthread_mutex_lock(shared);
        while (write(ends[1], flood, sizeof flood) > 0)
            continue;
        _exit(0);
    }
    close(ends[1]);
    ready();
    wait(NULL);
}

int main(int count, char **words)
{
    how = count > 1 ? words[1] : "";
    sem_init(&started, 0, 0);
    sem_init(&slots, 0, 0);
    make_mutex(&accounts);
    make_mutex(&ledger);
    if (is("idle")) {
        serve_nobody(count > 2 ? atol(words[2]) : 6, count > 3 ? atol(words[3]) << 20 : 0);
    } else if (is("busy")) {
        for (ready();;)
            sink++;
    } else if (is("grow")) {
        for (int step = 0; step < 256; step++, usleep(2000))
            sink = (long)memset(malloc(1 << 20), 1, 1 << 20);
        pause();
    } else if (is("dead-owner") || is("chain") || is("self")) {
        if (is("chain"))
            start(hold, &audit);
        if (is("dead-owner"))
            pthread_join(start(hold, &accounts), NULL);
        else if (is("chain"))
            start(hold, &ledger);
        else
            pthread_mutex_lock(&accounts);
        ready();
        pthread_mutex_lock(is("chain") ? &ledger : &accounts);
    } else if (is("leaderless")) {
        start(outlive_main, NULL);
        pthread_exit(NULL);
    } else if (is("vfork")) {
        ready();
        // NOLINTNEXTLINE(clang-analyzer-*): a parent in an uninterruptible sleep is what is wanted
        if (vfork() == 0 && read(STDIN_FILENO, &(char){0}, 1) >= 0)
            _exit(0);
    } else if (is("upgrade")) {
        pthread_rwlock_rdlock(&catalog);
        ready();
        pthread_rwlock_wrlock(&catalog);
    } else if (is("pipe") || is("shared") || count > 2) {
        wait_across_processes(words[2]);
    } else {
        transfer();
    }
    return 0;
}
