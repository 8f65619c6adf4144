/* Has a thread wait for each kind of object that a C library offers. For each it prints the thread's id, the kind, the
 * object's address and the id of the thread that can end the wait. Its main thread holds the locks, and reads input. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct objects {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    pthread_rwlock_t lock;
    pthread_barrier_t barrier;
    sem_t semaphore;
    pthread_once_t once;
    FILE *stream;
    pthread_t thread;
};

struct job {
    const char *name, *how;
    struct objects *objects;
};

static sem_t started;
static int report;
static long last_thread;
static struct timespec later;

static int has(const struct job *job, const char *word)
{
    return strstr(job->how, word) != NULL;
}

static void announce(const struct job *job, const void *object, long owner)
{
    last_thread = syscall(SYS_gettid);
    dprintf(report, "%ld %s %p %ld %s\n", last_thread, job->name, object, owner, job->how);
    sem_post(&started);
}

static void never_finish(void)
{
    announce(&(struct job){"input", "initializing", NULL}, &started, 0);
    while (select(0, NULL, NULL, NULL, NULL))
        continue;
    sem_post(&started);
}

static void *wait_for_one(void *argument)
{
    const struct job *job = argument;
    struct objects *all = job->objects;
    int is_timed = has(job, "timed");
    if (strcmp(job->name, "mutex") == 0 && has(job, "stream")) {
        announce(job, all->stream, getpid());
        flockfile(all->stream);
    } else if (strcmp(job->name, "mutex") == 0) {
        announce(job, &all->mutex, getpid());
        is_timed ? pthread_mutex_timedlock(&all->mutex, &later) : pthread_mutex_lock(&all->mutex);
    } else if (strcmp(job->name, "condition") == 0) {
        pthread_mutex_lock(&all->mutex);
        announce(job, &all->condition, 0);
        is_timed ? pthread_cond_timedwait(&all->condition, &all->mutex, &later)
                 : pthread_cond_wait(&all->condition, &all->mutex);
    } else if (strcmp(job->name, "rwlock") == 0) {
        announce(job, &all->lock, has(job, "read-held") ? 0 : getpid());
        has(job, "reader") ? pthread_rwlock_rdlock(&all->lock)
        : is_timed         ? pthread_rwlock_timedwrlock(&all->lock, &later)
                           : pthread_rwlock_wrlock(&all->lock);
    } else if (strcmp(job->name, "semaphore") == 0) {
        announce(job, &all->semaphore, 0);
        is_timed ? sem_timedwait(&all->semaphore, &later) : sem_wait(&all->semaphore);
    } else if (strcmp(job->name, "barrier") == 0) {
        announce(job, &all->barrier, 0);
        pthread_barrier_wait(&all->barrier);
    } else if (strcmp(job->name, "once") == 0) {
        if (!has(job, "first"))
            announce(job, &all->once, last_thread);
        pthread_once(&all->once, never_finish);
    } else {
        announce(job, &all->thread, last_thread);
        is_timed ? pthread_timedjoin_np(all->thread, NULL, &later) : pthread_join(all->thread, NULL);
    }
    abort();
}

static struct objects *make_objects(const struct job *job)
{
    struct objects *all = calloc(1, sizeof *all);
    int is_shared = has(job, "shared");
    pthread_mutexattr_t mutex;
    pthread_mutexattr_init(&mutex);
    pthread_mutexattr_settype(&mutex, has(job, "recursive") ? PTHREAD_MUTEX_RECURSIVE
                                      : has(job, "checked") ? PTHREAD_MUTEX_ERRORCHECK
                                                            : PTHREAD_MUTEX_NORMAL);
    pthread_mutexattr_setrobust(&mutex, has(job, "robust") ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
    pthread_mutexattr_setprotocol(&mutex, has(job, "inherit") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutexattr_setpshared(&mutex, is_shared);
    pthread_mutex_init(&all->mutex, &mutex);
    pthread_condattr_t condition;
    pthread_condattr_init(&condition);
    pthread_condattr_setpshared(&condition, is_shared);
    pthread_cond_init(&all->condition, &condition);
    pthread_rwlockattr_t lock;
    pthread_rwlockattr_init(&lock);
    pthread_rwlockattr_setpshared(&lock, is_shared);
    pthread_rwlock_init(&all->lock, &lock);
    pthread_barrierattr_t barrier;
    pthread_barrierattr_init(&barrier);
    pthread_barrierattr_setpshared(&barrier, is_shared);
    pthread_barrier_init(&all->barrier, &barrier, 9);
    sem_init(&all->semaphore, is_shared, 0);
    if (strcmp(job->name, "mutex") == 0)
        pthread_mutex_lock(&all->mutex);
    has(job, "read-held") ? pthread_rwlock_rdlock(&all->lock) : pthread_rwlock_wrlock(&all->lock);
    if (has(job, "stream"))
        flockfile(all->stream = fopen("/dev/null", "w"));
    return all;
}

int main(void)
{
    /* "again" is for the objects of the job before. */
    static const char *const jobs[][2] = {{"mutex", "normal"},
                                          {"mutex", "normal timed again"},
                                          {"mutex", "recursive"},
                                          {"mutex", "checked"},
                                          {"mutex", "robust"},
                                          {"mutex", "inherit"},
                                          {"mutex", "shared"},
                                          {"mutex", "stream"},
                                          {"condition", "first"},
                                          {"condition", "again"},
                                          {"condition", "again timed"},
                                          {"condition", "shared"},
                                          {"rwlock", "reader"},
                                          {"rwlock", "writer again"},
                                          {"rwlock", "timed again"},
                                          {"rwlock", "read-held"},
                                          {"rwlock", "shared"},
                                          {"semaphore", "first"},
                                          {"semaphore", "timed again"},
                                          {"semaphore", "shared"},
                                          {"barrier", "first"},
                                          {"barrier", "again"},
                                          {"barrier", "again"},
                                          {"barrier", "shared"},
                                          {"once", "first"},
                                          {"once", "again"},
                                          {"join", "again"},
                                          {"join", "timed again"}};
    report = dup(STDOUT_FILENO);
    later.tv_sec = time(NULL) + 3600;
    sem_init(&started, 0, 0);
    static struct job all[sizeof jobs / sizeof *jobs];
    pthread_t thread = pthread_self();
    for (size_t index = 0; index < sizeof jobs / sizeof *jobs; index++) {
        struct job *job = &all[index];
        *job = (struct job){jobs[index][0], jobs[index][1], NULL};
        job->objects = has(job, "again") && strcmp(job->name, "join") != 0 ? job[-1].objects : make_objects(job);
        job->objects->thread = thread;
        pthread_create(&thread, NULL, wait_for_one, job);
        sem_wait(&started);
    }
    dprintf(report, "ready\n");
    return read(STDIN_FILENO, &(char){0}, 1) < 0;
}
