/* thread_churn COUNT: starts that many threads, a few at a time. Each calls getppid() twice, with its serial number
 * where a first argument would be. */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { AT_ONCE = 8 };

static void *visit(void *serial)
{
    syscall(SYS_getppid, serial);
    syscall(SYS_getppid, serial);
    return NULL;
}

int main(int count, char **arguments)
{
    long total = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    pthread_t threads[AT_ONCE];
    for (long serial = 1; serial <= total;) {
        int started = 0;
        for (; started < AT_ONCE && serial <= total; started++, serial++)
            if (pthread_create(&threads[started], NULL, visit, (void *)serial) != 0)
                errx(1, "cannot start thread %ld", serial);
        while (started > 0)
            pthread_join(threads[--started], NULL);
    }
    return 0;
}
