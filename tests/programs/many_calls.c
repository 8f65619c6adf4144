/* Usage: many_calls CALLS THREADS [stop]
 * Makes so many calls in all, as fast as it can: each f_middle calls f_leaf three times. With "stop" it stops its
 * parent, the tracer, for the middle half of them. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* Weak, so that the compiler can assume nothing of them and keeps every call. */
#define TRACED __attribute__((weak)) void

static long rounds;
static bool stops;

TRACED f_leaf(void)
{
    __asm__ volatile("nopl 0(%rax, %rax, 1); nopl 0(%rax, %rax, 1)");
}

TRACED f_middle(void)
{
    f_leaf();
    f_leaf();
    f_leaf();
    __asm__ volatile("");
}

static void pause_tracer(int signal)
{
    usleep(50000);
    kill(getppid(), signal);
    usleep(50000);
}

TRACED f_outer(void)
{
    for (long round = 0; round < rounds; round++) {
        if (stops && (round == rounds / 4 || round == rounds / 4 * 3))
            pause_tracer(round == rounds / 4 ? SIGSTOP : SIGCONT);
        f_middle();
    }
}

static void *work(void *unused)
{
    f_outer();
    return unused;
}

int main(int count, char **words)
{
    pthread_t threads[256];
    long thread_count = count > 2 ? atol(words[2]) : 0;
    if (thread_count < 1 || thread_count > 256)
        return 2;
    rounds = atol(words[1]) / thread_count / 4;
    stops = count > 3;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (stops)
        sched_setaffinity(0, sizeof one, &one);
    for (long index = 0; index < thread_count; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (long index = 0; index < thread_count; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
