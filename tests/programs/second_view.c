/* Maps a page of its own code a second time, as V8 does with its builtins, and waits under a call from there. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096 };

extern char __executable_start[]; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

__attribute__((noinline, aligned(PAGE))) static int viewed(int (*then)(void))
{
    return then() + 1;
}

int main(void)
{
    char *room = mmap(NULL, 3L * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    off_t offset = (off_t)((uintptr_t)viewed - (uintptr_t)__executable_start);
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int (*view)(int (*)(void)) = mmap(room + PAGE, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, offset);
    mprotect(room + 2L * PAGE, PAGE, PROT_READ | PROT_EXEC); /* as if it were generated code */
    puts("ready");
    return fflush(stdout) || view(pause);
}
