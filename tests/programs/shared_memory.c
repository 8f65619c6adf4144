/* shared_memory KIND MEGABYTES: maps that much memory of the kind, and writes "own-page" in one page. A child writes
 * "other-page" in another, which this process never touches. Both are in capitals, so that only the memory has them.
 * Prints "ready", and after a line of input how many of the pages exist. "huge" memory is only mapped. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096 };

static void mark(char *page, const char *words)
{
    while (*words)
        *page++ = (char)toupper(*words++);
}

static char *map(const char *kind, int file, size_t size)
{
    if (strcmp(kind, "sysv") == 0) {
        int id = shmget(IPC_PRIVATE, size, 0600);
        char *memory = shmat(id, NULL, 0);
        shmctl(id, IPC_RMID, NULL);
        return memory;
    }
    if (strcmp(kind, "anonymous") == 0)
        return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return mmap(NULL, size, PROT_READ | PROT_WRITE, strcmp(kind, "private") == 0 ? MAP_PRIVATE : MAP_SHARED, file,
                PAGE);
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    const char *kind = words[1];
    size_t size = strtoul(words[2], NULL, 10) << 20;
    if (strcmp(kind, "huge") == 0) {
        int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE;
        return mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED || puts("ready") < 0 ||
               fflush(stdout) || getchar() != EOF;
    }
    int file = strstr(kind, "tmpfs") ? open("/dev/shm", O_TMPFILE | O_RDWR, 0600) : memfd_create("shared", 0);
    char *memory = ftruncate(file, (off_t)(PAGE + size)) == 0 ? map(kind, file, size) : MAP_FAILED;
    if (memory == MAP_FAILED || madvise(memory, size, MADV_NOHUGEPAGE) < 0)
        return 1;
    mark(memory + PAGE, "own-page");
    if (fork() == 0) {
        mark((strcmp(kind, "private") == 0 ? map("memfd", file, size) : memory) + size - 3 * PAGE, "other-page");
        _exit(0);
    }
    wait(NULL);
    if (strstr(kind, "closed"))
        close(file);
    puts("ready");
    fflush(stdout);
    getchar();

    size_t existing = 0;
    for (size_t offset = 0; offset < size; offset += PAGE) {
        unsigned char state = 0;
        existing += mincore(memory + offset, PAGE, &state) == 0 && (state & 1);
    }
    printf("%zu\n", existing);
    return 0;
}
