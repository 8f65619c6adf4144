/* What every activity needs. Whatever goes wrong here ends the program. */
#include "torture.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* SplitMix64 */
uint64_t draw(uint64_t *random)
{
    uint64_t value = *random += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

uint64_t draw_between(uint64_t *random, uint64_t least, uint64_t most)
{
    return least + draw(random) % (most - least + 1);
}

/* Unbuffered, so that a fork repeats nothing and a crash loses nothing. */
void say(const char *format, ...)
{
    char line[256];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(line, sizeof line, format, values);
    va_end(values);
    if (length >= (int)sizeof line || write(STDOUT_FILENO, line, length) != length)
        _exit(EXIT_FAILURE);
}

void fail(const char *file, int line, const char *condition)
{
    say("%s:%d: false, with errno %d: %.160s\n", file, line, errno, condition);
    _exit(EXIT_FAILURE);
}

/* Not through the vDSO, which uses the rdtsc that a thread may have forbidden itself. */
int64_t now(void)
{
    struct timespec time;
    REQUIRE(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time) == 0);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* For less than a second, and with no signal due. The kernel resumes such a sleep by restart_syscall. */
void nap(int64_t time)
{
    REQUIRE(nanosleep(&(struct timespec){.tv_nsec = time * 1000}, NULL) == 0);
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

uint64_t join_thread(pthread_t thread)
{
    void *result;
    REQUIRE(pthread_join(thread, &result) == 0);
    return (uintptr_t)result;
}

int wait_for_child(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        say("a child died of signal %d\n", WTERMSIG(status));
    REQUIRE(WIFEXITED(status));
    return WEXITSTATUS(status);
}

char *map_guarded(char *near, size_t size)
{
    char *guard = mmap(near ? near - PAGE : NULL, PAGE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(guard != MAP_FAILED);
    REQUIRE(mprotect(guard + PAGE, size, PROT_READ | PROT_WRITE) == 0);
    return guard + PAGE;
}

void unmap_guarded(char *memory, size_t size)
{
    REQUIRE(munmap(memory - PAGE, PAGE + size) == 0);
}

void block_signal(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    REQUIRE(pthread_sigmask(how, &set, NULL) == 0);
}
