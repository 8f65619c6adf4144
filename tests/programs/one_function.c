/* Ends in main(), in the way that the number of its arguments chooses. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int *volatile missing;

static void *sleep_for_ever(void *unused)
{
    puts("ready");
    (void)fflush(stdout);
    pause();
    return unused;
}

int main(int count, __attribute__((unused)) char **words)
{
    if (count == 1)
        return *missing;
    if (count == 2)
        *missing = count;
    pthread_t sleeper;
    pthread_create(&sleeper, NULL, sleep_for_ever, NULL);
    /* A watchdog does this to a thread that is late. */
    if (getchar() != EOF)
        pthread_kill(sleeper, SIGABRT);
    return pthread_join(sleeper, NULL);
}
