/* Uses mutexes and rwlocks in each way that plockstat tells apart. The locks lie 64 bytes apart, at the address that it
 * prints. With an argument, four threads instead take one mutex that many times each. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

enum { PLAIN, RECURSIVE, CHECKED, SPINNING, INHERITING, STANDARD, SHARED, LOCKS };

static _Alignas(512) union {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    mtx_t standard;
    char room[64];
} locks[LOCKS];

static _Atomic int is_held, is_waiting;
static const struct timespec long_ago = {1, 0};

static void make_mutex(int which, int type, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_init(&locks[which].mutex, &attributes);
}

/* Whether the main thread is in a system call on a word of this lock. */
static int main_sleeps_on(const void *lock)
{
    char path[64];
    char text[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", getpid());
    int file = open(path, O_RDONLY);
    char *rest = text;
    long number = read(file, text, sizeof text - 1) > 0 ? strtol(text, &rest, 10) : 0;
    close(file);
    return number == SYS_futex && strtoul(rest, NULL, 16) - (unsigned long)lock < sizeof *locks;
}

static void *hold(void *lock)
{
    int is_shared = lock == &locks[SHARED];
    is_shared ? pthread_rwlock_wrlock(lock) : pthread_mutex_lock(lock);
    is_held = 1;
    while (!is_waiting || !main_sleeps_on(lock))
        usleep(200);
    is_shared ? pthread_rwlock_unlock(lock) : pthread_mutex_unlock(lock);
    return NULL;
}

static pthread_t have_held(int which)
{
    pthread_t thread;
    is_held = is_waiting = 0;
    pthread_create(&thread, NULL, hold, &locks[which]);
    while (!is_held)
        usleep(200);
    return thread;
}

static void contend(int which)
{
    pthread_t holder = have_held(which);
    if (pthread_mutex_trylock(&locks[which].mutex) != EBUSY)
        abort();
    if (which == PLAIN && pthread_mutex_timedlock(&locks[which].mutex, &long_ago) != ETIMEDOUT)
        abort();
    is_waiting = 1;
    pthread_mutex_lock(&locks[which].mutex);
    pthread_mutex_unlock(&locks[which].mutex);
    pthread_join(holder, NULL);
}

static void use_alone(void)
{
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&locks[RECURSIVE].mutex);
    if (pthread_mutex_trylock(&locks[RECURSIVE].mutex))
        abort();
    pthread_mutex_unlock(&locks[RECURSIVE].mutex);
    pthread_mutex_unlock(&locks[RECURSIVE].mutex);

    pthread_mutex_lock(&locks[CHECKED].mutex);
    pthread_mutex_lock(&locks[CHECKED].mutex);
    pthread_cond_timedwait(&condition, &locks[CHECKED].mutex, &long_ago);
    pthread_mutex_unlock(&locks[CHECKED].mutex);

    mtx_lock(&locks[STANDARD].standard);
    mtx_unlock(&locks[STANDARD].standard);
}

static void use_shared(void)
{
    pthread_rwlock_t *lock = &locks[SHARED].rwlock;
    pthread_rwlock_wrlock(lock);
    pthread_rwlock_unlock(lock);
    pthread_t holder = have_held(SHARED);
    if (pthread_rwlock_tryrdlock(lock) != EBUSY || pthread_rwlock_timedwrlock(lock, &long_ago) != ETIMEDOUT)
        abort();
    is_waiting = 1;
    pthread_rwlock_rdlock(lock);
    pthread_rwlock_unlock(lock);
    pthread_join(holder, NULL);
}

static void *hammer(void *count)
{
    for (long left = (long)count; left > 0; left--) {
        pthread_mutex_lock(&locks[PLAIN].mutex);
        pthread_mutex_unlock(&locks[PLAIN].mutex);
    }
    return NULL;
}

int main(int count, char **words)
{
#ifdef __GLIBC__
    make_mutex(SPINNING, PTHREAD_MUTEX_ADAPTIVE_NP, PTHREAD_PRIO_NONE);
#endif
    make_mutex(RECURSIVE, PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE);
    make_mutex(CHECKED, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE);
    make_mutex(INHERITING, PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT);
    mtx_init(&locks[STANDARD].standard, mtx_plain);
    printf("locks %lu\n", (unsigned long)locks);
    fflush(stdout);
    if (count > 1) {
        pthread_t threads[4];
        for (int index = 0; index < 4; index++)
            pthread_create(&threads[index], NULL, hammer, (void *)strtol(words[1], NULL, 10));
        for (int index = 0; index < 4; index++)
            pthread_join(threads[index], NULL);
        return 0;
    }
    use_alone();
    contend(PLAIN);
    contend(SPINNING);
    contend(INHERITING);
    use_shared();
}
