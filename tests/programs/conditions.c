/* Threads that wait on condition variables which have been signalled more or less often, so that both of glibc's groups
 * of waiters are in use. The last thread has been signalled, and waits to get its mutex back. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

pthread_cond_t fresh, once, even, odd, signalled;
pthread_mutex_t shared, kept;

struct waiter {
    pthread_cond_t *condition;
    pthread_mutex_t *mutex;
    int signals, waits;
};

static void *wait_for_ever(void *argument)
{
    struct waiter *waiter = argument;
    pthread_mutex_lock(waiter->mutex);
    while (++waiter->waits) {
        if (waiter->condition == &odd)
            pthread_cond_timedwait(waiter->condition, waiter->mutex, &(struct timespec){time(NULL) + 3600, 0});
        else
            pthread_cond_wait(waiter->condition, waiter->mutex);
    }
    return NULL;
}

static void lock_after(struct waiter *waiter, int waits)
{
    for (pthread_mutex_lock(waiter->mutex); waiter->waits < waits; pthread_mutex_lock(waiter->mutex)) {
        pthread_mutex_unlock(waiter->mutex);
        sched_yield();
    }
}

int main(void)
{
    static struct waiter waiters[] = {{&fresh, &shared, 0, 0},
                                      {&once, &shared, 1, 0},
                                      {&even, &shared, 100, 0},
                                      {&odd, &shared, 101, 0},
                                      {&signalled, &kept, 0, 0}};
    for (struct waiter *waiter = waiters; waiter < waiters + 5; waiter++) {
        pthread_create(&(pthread_t){0}, NULL, wait_for_ever, waiter);
        for (int round = 0; round <= waiter->signals; round++) {
            lock_after(waiter, round + 1);
            if (round < waiter->signals)
                pthread_cond_signal(waiter->condition);
            pthread_mutex_unlock(waiter->mutex);
        }
    }
    pthread_mutex_lock(&kept);
    pthread_cond_signal(&signalled);
    printf("%p %p %p %p\nready\n", (void *)&fresh, (void *)&once, (void *)&even, (void *)&odd);
    (void)fflush(stdout);
    pause();
}
