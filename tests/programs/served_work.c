/* Does what each line of its input says, and then prints "done":
 *
 *     call HEX VALUE TIMES   calls request() with the name that HEX spells, so many times
 *     keys FIRST COUNT       calls it once with each of the names kFIRST..., and that number
 *     children COUNT         runs itself so many times, and each child calls request() once
 *     spin FIRST SECOND      spends so many milliseconds of CPU in each of two functions
 *     nap MILLISECONDS
 */
#include "opaque.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;

OPAQUE static void request(const char *name, long value)
{
    sink += name[0] + value;
}

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* clang-format off */
static inline __attribute__((always_inline)) void burn(long milliseconds)
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        for (int round = 0; round < 100000; round++) sink++; /* the hot line */
}
/* clang-format on */

OPAQUE static void spin_first(long milliseconds)
{
    burn(milliseconds); /* the first caller */
}

OPAQUE static void spin_second(long milliseconds)
{
    burn(milliseconds);
}

OPAQUE static void nap(long milliseconds)
{
    usleep(milliseconds * 1000);
    sink++;
}

static void call(const char *hex, long value, long times)
{
    char name[256] = "";
    for (size_t index = 0; hex[2 * index] && hex[2 * index + 1] && index + 1 < sizeof name; index++)
        name[index] = (char)strtol((char[]){hex[2 * index], hex[2 * index + 1], 0}, NULL, 16);
    while (times--)
        request(name, value);
}

static void make_keys(long first, long count)
{
    char name[32];
    for (long number = first; number < first + count; number++) {
        snprintf(name, sizeof name, "k%ld", number);
        request(name, number);
    }
}

static void run_children(char *program, long count)
{
    while (count--) {
        if (fork() == 0) {
            execv(program, (char *[]){program, "child", NULL});
            _exit(1);
        }
        wait(NULL);
    }
}

int main(int count, char **words)
{
    if (count > 1) {
        request("child", getpid());
        return 0;
    }
    for (char line[1024]; puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        const char *verb = strtok(line, " ");
        const char *first = strtok(NULL, " ");
        long second = strtol(strtok(NULL, " ") ?: "0", NULL, 10);
        long number = strtol(first, NULL, 10);
        if (strcmp(verb, "call") == 0) {
            call(first, second, strtol(strtok(NULL, " "), NULL, 10));
        } else if (strcmp(verb, "keys") == 0) {
            make_keys(number, second);
        } else if (strcmp(verb, "children") == 0) {
            run_children(words[0], number);
        } else if (strcmp(verb, "nap") == 0) {
            nap(number);
        } else {
            spin_first(number);
            spin_second(second);
        }
    }
    return 0;
}
