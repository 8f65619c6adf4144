/* Does what its arguments name, in order.
 *
 *   wait       prints "ready", and reads a line
 *   work       calls step() 1000 times from work(); each call fires shapes:::step and leaks 24 bytes
 *   spin       uses 0.2 s of CPU time in spin()
 *   load       loads libm, and calls cbrt() 10 times
 *   crash      writes to address 0
 *   leave      goes on in a new thread, once this one has ended
 *   relay      leaves every few milliseconds, until there is input
 *   exec       goes on in a new run of this program
 *   fork       goes on in a child, and waits for it
 *   daemon     goes on in a child in a new session, and exits
 *   memfd      goes on in a copy of this program that is only in memory
 *   /PATH      nothing, so that it can be a script's interpreter
 *
 * These leave the page of step() at its address, but:
 *
 *   mremap     in anonymous memory, which is moved there
 *   mmap       in anonymous memory, which is mapped there and then filled
 *   shared     in a memory file that is mapped shared
 *   writable   writable
 *   all-code   in anonymous memory, with all the other code
 *   headers    the same, and with the program's headers too */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
enum { PAGE = 4096, CODE = PROT_READ | PROT_EXEC, DATA = PROT_READ | PROT_WRITE };

extern char __executable_start[], _init[], etext[];
static char *program;
static pthread_t leaver;
void *volatile kept;

APART __attribute__((section("own_page"), aligned(PAGE))) void step(long number)
{
    DTRACE_PROBE1(shapes, step, number);
    kept = malloc(24);
}
__asm__(".pushsection own_page, \"ax\"\n.subsection 1\n.p2align 12\n.popsection");

APART void work(void)
{
    for (long number = 0; number < 1000; number++)
        step(number);
}

APART void spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (volatile int count = 0; count < 1000000; count++)
            continue;
}

APART void crash(void)
{
    *(volatile int *)kept = 0; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void require(int condition)
{
    if (!condition)
        abort();
}

static void move_code(const char *how, char *start, char *end)
{
    start -= (uintptr_t)start % PAGE;
    size_t size = (end - start + PAGE - 1) / PAGE * PAGE;
    int is_shared = !strcmp(how, "shared");
    int file = is_shared ? memfd_create("code", MFD_CLOEXEC) : -1;
    require(!is_shared || ftruncate(file, size) == 0);
    char *copy = mmap(NULL, size, DATA, is_shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
    memcpy(copy, start, size);
    if (!strcmp(how, "mmap")) {
        require(mmap(start, size, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start);
        memcpy(start, copy, size);
        require(mprotect(start, size, CODE) == 0);
    } else {
        require(mprotect(copy, size, CODE) == 0);
        require(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
    }
}

static void run_again(char **rest, int is_from_memory)
{
    rest[-1] = program;
    if (is_from_memory) {
        int copy = memfd_create("shapes", MFD_CLOEXEC);
        require(sendfile(copy, open(program, O_RDONLY | O_CLOEXEC), NULL, 1 << 30) > 0);
        fexecve(copy, rest - 1, environ);
    } else {
        execv(program, rest - 1);
    }
    abort();
}

static void *go_on(void *rest);

static void leave(char **rest)
{
    leaver = pthread_self();
    require(pthread_create(&(pthread_t){0}, NULL, go_on, rest) == 0);
    pthread_exit(NULL);
}

static void perform(const char *word, char **rest)
{
    if (!strcmp(word, "wait")) {
        require(write(1, "ready\n", 6) == 6 && read(0, &(char){0}, 1) >= 0);
    } else if (!strcmp(word, "work")) {
        work();
    } else if (!strcmp(word, "spin")) {
        spin();
    } else if (!strcmp(word, "crash")) {
        kept = NULL;
        crash();
#ifndef STATIC
    } else if (!strcmp(word, "load")) {
        double (*root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
        for (int count = 0; count < 10; count++)
            root(count);
#endif
    } else if (!strcmp(word, "leave")) {
        leave(rest);
    } else if (!strcmp(word, "relay")) {
        if (!poll(&(struct pollfd){.events = POLLIN}, 1, 5))
            leave(rest - 1);
    } else if (!strcmp(word, "exec") || !strcmp(word, "memfd")) {
        run_again(rest, *word == 'm');
    } else if (!strcmp(word, "fork")) {
        if (fork())
            exit(wait(NULL) < 0);
    } else if (!strcmp(word, "daemon")) {
        if (fork())
            exit(0);
        setsid();
    } else if (!strcmp(word, "writable")) {
        require(mprotect(step, PAGE, CODE | DATA) == 0);
    } else if (!strcmp(word, "all-code") || !strcmp(word, "headers")) {
        move_code(word, *word == 'a' ? _init : __executable_start, etext);
    } else if (*word != '/') {
        move_code(word, (char *)step, (char *)step + PAGE);
    }
}

static void *go_on(void *rest)
{
    if (leaver)
        pthread_join(leaver, NULL);
    for (char **word = rest; *word; word++)
        perform(*word, word + 1);
    exit(0);
}

int main(int count, char **words)
{
    program = words[0];
    go_on(words + (count > 0));
}
