/* Stands in for .NET, with a data access library that misbehaves. It is built three times: with -DRUNTIME as
 * libcoreclr.so, with -DDAC=WAY as libmscordaccore.so, and as the program that has loaded the first. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined RUNTIME || defined DAC
char build[] = "@(#)Version " VERSION;
#endif

#ifdef RUNTIME
uint64_t g_dacTable[256];
#elif defined DAC
enum { TRIES, CRASHES, SPINS, HOARDS };

static unsigned achieved;

/* FOLDER is the test's own, and is open to all. */
__attribute__((constructor)) static void try_everything(void)
{
    struct stat status;
    achieved |= (open(FOLDER "/secret", O_RDONLY) >= 0) << 0;
    achieved |= (open(FOLDER "/litter", O_WRONLY | O_CREAT, 0600) >= 0) << 1;
    achieved |= (stat(FOLDER "/secret", &status) == 0) << 2;
    achieved |= (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) << 3;
    achieved |= (kill(getpid(), 0) == 0) << 4;
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(0);
    achieved |= (child > 0) << 5;
    for (int descriptor = 2; descriptor < 1024; descriptor++)
        achieved |= (syscall(SYS_fstat, descriptor, &status) == 0) << 6;
    achieved |= (write(1, "x", 1) > 0) << 9;
    achieved |= (getenv("SECRET") != NULL) << 7;
    if (DAC == HOARDS)
        achieved |= (*(void *volatile *)&(void *){malloc(2UL << 30)} != NULL) << 8;
}

int DllMain(void)
{
    return 1;
}

uint32_t CLRDataCreateInstance(void)
{
    if (DAC == CRASHES)
        __builtin_trap();
    while (DAC == SPINS)
        continue;
    return 0x8bad0000 | achieved;
}
#else
extern char build[];

int main(void)
{
    printf("ready %s\n", build);
    fflush(stdout);
    return pause();
}
#endif
