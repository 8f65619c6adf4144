/* Threads wait in epoll_wait() while a child sends the process signals that it ignores. Prints how many waits failed.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4 };

static int epoll;
static atomic_int failures;

static void *wait_for_the_end(void *unused)
{
    while (epoll_wait(epoll, &(struct epoll_event){0}, 1, 100000) < 0)
        failures++;
    return unused;
}

int main(int count, char **words)
{
    int ends[2];
    epoll = epoll_create1(0);
    if (count != 3 || pipe(ends) < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){0}) < 0)
        return 2;
    pthread_t threads[THREADS];
    for (int index = 1; index < THREADS; index++)
        pthread_create(&threads[index], NULL, wait_for_the_end, NULL);
    if (fork() == 0) {
        usleep(100000);
        for (long sent = strtol(words[1], NULL, 10); sent > 0; sent--) {
            kill(getppid(), sent % 2 ? SIGWINCH : SIGURG);
            usleep(strtol(words[2], NULL, 10));
        }
        _exit(0);
    }
    close(ends[1]);
    wait_for_the_end(NULL);
    for (int index = 1; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    printf("%d\n", failures);
    return 0;
}
