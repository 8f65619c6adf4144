/* Waits for the mutex of a file's position while another thread, which holds it, is stuck on a page fault for 300 ms.
 * That thread also holds the inode's semaphore, for which a third then waits. The threads start one at a time, so that
 * they meet at no other lock. */
#include "blocking.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };

static int file;
static atomic_int writer, seeker, cutter;

static void *write_page(void *page)
{
    writer = gettid();
    if (write(file, page, 1) != 1)
        abort();
    return NULL;
}

static void *seek(void *unused)
{
    seeker = gettid();
    lseek(file, 0, SEEK_CUR);
    return unused;
}

static void *cut(void *unused)
{
    cutter = gettid();
    if (ftruncate(file, 0) != 0)
        abort();
    return unused;
}

int main(void)
{
    file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    int faults = (int)syscall(SYS_userfaultfd, 0);
    void *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_range range = {(unsigned long)page, PAGE};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
        ioctl(faults, UFFDIO_REGISTER,
              &(struct uffdio_register){.range = range, .mode = UFFDIO_REGISTER_MODE_MISSING}) != 0)
        return 1;

    pthread_t threads[3];
    struct uffd_msg fault;
    pthread_create(&threads[0], NULL, write_page, page);
    if (read(faults, &fault, sizeof fault) != sizeof fault)
        return 1;
    await_blocking(&writer, SYS_write);
    pthread_create(&threads[1], NULL, seek, NULL);
    await_blocking(&seeker, SYS_lseek);
    pthread_create(&threads[2], NULL, cut, NULL);
    await_blocking(&cutter, SYS_ftruncate);
    usleep(300 * 1000);
    ioctl(faults, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){.range = range});
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
