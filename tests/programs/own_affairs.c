/* Does the things that code running inside a process could disturb, calling step() around each, and prints how they
 * went: a fault that it handles itself, fork, vfork with exec, and a library that comes and goes. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf recovery;

__attribute__((noinline)) long step(long value)
{
    __asm__ volatile("" : "+r"(value));
    return value + 1;
}

/* Its first instruction refers to the address that is 0 in the file. */
__attribute__((noinline)) const char *own_header(void)
{
    const char *header = NULL;
    __asm__ volatile("lea __ehdr_start(%%rip), %0" : "=r"(header));
    return header;
}

static void on_fault(int number)
{
    siglongjmp(recovery, number);
}

static int status_of(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main(void)
{
    if (own_header()[1] != 'E')
        return 1;
    signal(SIGSEGV, on_fault);
    if (sigsetjmp(recovery, 1) == 0)
        *(volatile int *)step(7) = 1; /* NOLINT(performance-no-int-to-ptr) */
    printf("fault handled %ld\n", step(0));
    fflush(stdout);

    pid_t child = fork();
    if (child == 0)
        _exit((int)step(step(step(2))));
    printf("child %d\n", status_of(child));

    posix_spawn(&child, "/bin/false", NULL, NULL, (char *[]){"false", NULL}, environ);
    printf("spawned %d\n", status_of(child));

    void *library = dlopen("libm.so.6", RTLD_NOW);
    printf("library %g\n", ((double (*)(double))dlsym(library, "sqrt"))((double)step(15)));
    return dlclose(library);
}
