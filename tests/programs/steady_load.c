/* A threaded program that checks itself for as long as it runs. Some threads compute sums whose values are known, one
 * waits in epoll_wait, threads come and go, and a fast timer signal runs a probed function on top of whatever else.
 * Each line of input gets a line with the progress so far. Any fault of its own ends it with status 1.
 * With an argument it puts up with EINTR, which a tracer that gets SIGKILL just as it stops the threads cannot hide. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

enum { WORKERS = 3, STEPS = 2000 };

static atomic_ulong rounds, signals;

static void die(const char *why)
{
    fprintf(stderr, "steady_load: %s\n", why);
    _exit(1);
}

__attribute__((noinline)) unsigned long mix(unsigned long sum, unsigned long step)
{
    if (step % 3 == 0)
        return sum + step;
    return step % 3 == 1 ? sum * 31 : sum ^ sum >> 7;
}

__attribute__((noinline)) unsigned long work(void)
{
    unsigned long sum = 1;
    for (unsigned long step = 0; step < STEPS; step++) {
        char text[32];
        if (step % 64 == 0)
            sum += snprintf(text, sizeof text, "%lu", sum) + strlen(text);
        sum = mix(sum, step);
    }
    return sum;
}

static void on_timer(int number)
{
    if (mix(0, 3 * (unsigned long)number) != 3 * (unsigned long)number)
        die("a wrong sum in a signal handler");
    signals++;
}

static void *work_once(void *expected)
{
    if (work() != *(unsigned long *)expected)
        die("a wrong sum");
    return NULL;
}

static void *keep_working(void *expected)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    for (;;) {
        pthread_t passing;
        work_once(expected);
        if (++rounds % 8 == 0 && pthread_create(&passing, NULL, work_once, expected) == 0)
            pthread_join(passing, NULL);
        if (rounds % 4 == 0)
            usleep(200);
    }
    return NULL;
}

static void *wait_for_nothing(void *allows_interruption)
{
    struct epoll_event event;
    int queue = epoll_create1(0);
    while (epoll_wait(queue, &event, 1, -1) < 0 && errno == EINTR && allows_interruption)
        continue;
    die(strerror(errno));
    return NULL;
}

int main(int count, char **words)
{
    static unsigned long expected;
    expected = work();
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);

    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_nothing, count > 1 ? words[1] : NULL);
    for (int index = 0; index < WORKERS; index++)
        pthread_create(&thread, NULL, keep_working, &expected);
    for (char line[16];;) {
        /* Each worker may be at the end of a round. One more, and a whole round has been done since the line came. */
        for (unsigned long before = rounds; rounds <= before + WORKERS;)
            usleep(100);
        printf("rounds %lu signals %lu\n", rounds, signals);
        fflush(stdout);
        ssize_t length = read(STDIN_FILENO, line, sizeof line);
        if (length < 0)
            die(strerror(errno));
        if (length == 0)
            _exit(0);
    }
}
