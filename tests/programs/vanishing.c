/* vanishing HOW: passes work() a string, makes its page unreadable, and passes the same address again. */
#include "steps.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { PAGE = 4096, SIZE = 4 * PAGE, GUARD_INSTALL = 102, USUAL = PROT_READ | PROT_WRITE };

static int file;

static char *map_anonymous(char *address, int protection)
{
    return mmap(address, SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

static char *make(const char *how)
{
    if (is(how, "brk"))
        return (char *)(((long)sbrk(2 * SIZE) + SIZE) & -PAGE);
    if (is(how, "shmdt")) {
        int id = shmget(IPC_PRIVATE, SIZE, 0600);
        char *address = shmat(id, NULL, 0);
        shmctl(id, IPC_RMID, NULL);
        return address;
    }
    if (!is(how, "truncate") && !is(how, "truncate-in-child"))
        return map_anonymous(NULL, USUAL);
    file = memfd_create("text", 0);
    return ftruncate(file, SIZE) ? NULL : mmap(NULL, SIZE, USUAL, MAP_SHARED, file, 0);
}

static long take_away(const char *how, char *page)
{
    long number = SYS_munmap;
    if (is(how, "bare"))
        __asm__ volatile("syscall" : "+a"(number) : "D"(page), "S"((long)SIZE) : "rcx", "r11", "memory");
    if (is(how, "bare") || is(how, "munmap"))
        return is(how, "bare") ? number : munmap(page, SIZE);
    if (is(how, "mprotect"))
        return mprotect(page, SIZE, PROT_NONE);
    if (is(how, "mmap"))
        return map_anonymous(page, PROT_NONE) != page;
    if (is(how, "mremap"))
        return mremap(page, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map_anonymous(NULL, USUAL)) == MAP_FAILED;
    if (is(how, "guard"))
        return madvise(page, SIZE, GUARD_INSTALL) && mprotect(page, SIZE, PROT_NONE); /* before Linux 6.13 */
    if (is(how, "brk"))
        return brk(page - PAGE);
    if (is(how, "shmdt"))
        return shmdt(page);
    if (is(how, "truncate"))
        return ftruncate(file, 0);
    int status = 0;
    if (fork() == 0)
        _exit(ftruncate(file, 0));
    return wait(&status) < 0 || status;
}

static volatile int is_over;

static void *flicker(void *page)
{
    while (!is_over) {
        mprotect(page, SIZE, PROT_NONE);
        mprotect(page, SIZE, USUAL);
        usleep(20);
    }
    return NULL;
}

static void race(char *page)
{
    pthread_t thread;
    pthread_create(&thread, NULL, flicker, page);
    for (int round = 0; round < 5000; round++)
        work_often(page);
    is_over = 1;
    pthread_join(thread, NULL);
}

/* A protection key stops the thread, and not the kernel. Where the processor has none, the page stays as it is. */
static void lock_with_key(char *page)
{
    int key = pkey_alloc(0, 0);
    if (key >= 0 && (pkey_mprotect(page, SIZE, USUAL, key) || pkey_set(key, PKEY_DISABLE_ACCESS)))
        abort();
    work_often(page);
    if (key >= 0 && pkey_get(key) != PKEY_DISABLE_ACCESS)
        abort();
}

int main(int count, char **words)
{
    const char *how = words[count - 1];
    char *page = memcpy(make(how), "text", sizeof "text");
    for (int round = 0; round < 4; round++) {
        work_often(page);
        usleep(20000);
    }
    if (is(how, "race"))
        race(page);
    else if (is(how, "key"))
        lock_with_key(page);
    else if (take_away(how, page))
        abort();
    else
        work_often(page);
    step("survived");
}
