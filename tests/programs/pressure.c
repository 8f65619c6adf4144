/* pressure MODE THREADS COUNT: each thread calls step() COUNT times, which calls getppid(). Both get a number that no
 * other call does, and a string.
 *
 * MODE is `free`, `shared` for one CPU, or `stalled`: one CPU, and strings on a page that arrives only a while
 * after some thread has done without it. */
#include <err.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_THREADS = 2048, PAGE = 4096, STALL_MICROSECONDS = 300000 };

static long calls;
static const char *text = "text";
static sem_t finished;

__attribute__((noinline)) long step(long serial, const char *string)
{
    return syscall(SYS_getppid, serial, string) + 1;
}

static void *work(void *index)
{
    for (long call = 1; call <= calls; call++)
        step((long)index * calls + call, text);
    sem_post(&finished);
    return NULL;
}

static void stay_on_this_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        err(1, "sched_setaffinity");
}

/* Whoever reads `text` waits until the descriptor is closed, and then finds zeroes. */
static int withhold_text(void)
{
    text = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_api api = {.api = UFFD_API};
    struct uffdio_register range = {.range = {(unsigned long)text, PAGE}, .mode = UFFDIO_REGISTER_MODE_MISSING};
    if (faults < 0 || ioctl(faults, UFFDIO_API, &api) != 0 || ioctl(faults, UFFDIO_REGISTER, &range) != 0)
        err(1, "userfaultfd");
    return faults;
}

int main(int count, char **arguments)
{
    long total = count == 4 ? strtol(arguments[2], NULL, 10) : 0;
    if (total < 1 || total > MOST_THREADS)
        errx(2, "usage: pressure free|shared|stalled THREADS COUNT");
    calls = strtol(arguments[3], NULL, 10);
    if (strcmp(arguments[1], "free") != 0)
        stay_on_this_cpu();
    int faults = strcmp(arguments[1], "stalled") == 0 ? withhold_text() : -1;

    sem_init(&finished, 0, 0);
    pthread_t threads[MOST_THREADS];
    for (long index = 0; index < total; index++)
        if (pthread_create(&threads[index], NULL, work, (void *)index) != 0)
            errx(1, "cannot start a thread");
    if (faults >= 0) {
        sem_wait(&finished);
        usleep(STALL_MICROSECONDS);
        close(faults);
    }
    for (long index = 0; index < total; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
