/* requests [PROGRAM]: once it has read a line, three threads each serve 200 requests. Request N writes 1 + N % 4 bytes,
 * and between two requests a thread writes 100. Then it runs PROGRAM. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 3, REQUESTS = 200 };

static int sink;
static const char bytes[100] = "abcd";

__attribute__((noinline)) long serve(long number, const char *path)
{
    __asm__ volatile("" : : "r"(path));
    return write(sink, bytes, 1 + number % 4) + 1;
}

static void *work(void *unused)
{
    for (long number = 0; number < REQUESTS; number++)
        if (serve(number, number % 2 ? "/odd" : "/even") < 0 || write(sink, bytes, sizeof bytes) < 0)
            break;
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    sink = open("/dev/null", O_WRONLY);
    puts("ready");
    fflush(stdout);
    getchar();
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    return count > 1 ? execv(arguments[1], arguments + 1) : 0;
}
