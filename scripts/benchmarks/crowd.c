/* crowd THREADS MEGABYTES: idle threads and memory that is in use. For each line of input it prints the longest time,
 * in milliseconds, for which it has not run since the last. */
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static volatile uint64_t *memory;

static void *await_work(void *unused)
{
    pthread_mutex_lock(&lock);
    while (memory)
        pthread_cond_wait(&work, &lock);
    return unused;
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int count, char **words)
{
    size_t size = count == 3 ? strtoul(words[2], NULL, 10) << 20 : 0;
    memory = size ? malloc(size) : NULL;
    if (!memory)
        return 1;
    for (size_t index = 0; index < size / sizeof *memory; index++)
        memory[index] = index * 0x9e3779b97f4a7c15;
    for (long left = strtol(words[1], NULL, 10); left > 1; left--)
        if (pthread_create(&(pthread_t){0}, NULL, await_work, NULL) != 0)
            return 1;
    setlinebuf(stdout);
    puts("ready");
    for (double last = milliseconds(), longest = 0;;) {
        int is_asked = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1);
        double now = milliseconds();
        longest = now - last > longest ? now - last : longest;
        last = now;
        if (is_asked <= 0)
            continue;
        if (read(STDIN_FILENO, &(char){0}, 1) != 1)
            return 0;
        printf("%.1f\n", longest);
        longest = 0;
    }
}
