/* The main thread holds a mutex with priority inheritance until a real-time thread waits for it. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static pthread_mutex_t mutex;

static void *wait_for_mutex(void *unused)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10});
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void)
{
    pthread_mutexattr_t attributes;
    pthread_t thread;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mutex, &attributes);
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, wait_for_mutex, NULL);
    while (!(__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) & FUTEX_WAITERS))
        usleep(1000);
    usleep(100000); /* the waiter spins for as long as the owner runs */
    pthread_mutex_unlock(&mutex);
    return pthread_join(thread, NULL);
}
