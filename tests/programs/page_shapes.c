/* Calls in the shapes that are hard to show: page_shapes (deep | wide | crowd) */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Weak, so that the compiler can assume nothing of them and keeps every call. */
#define TRACED __attribute__((weak))

enum { LEVELS = 60, REPEATS = 50, WORKERS = 30, SLEEPERS = 10 };

static volatile long work;
static void *volatile kept;
static volatile pid_t sleepers[SLEEPERS];

TRACED void f_leaf(void)
{
    work++;
}

/* Its name holds that of another. */
TRACED void f_leaf_holder(void)
{
    kept = malloc(9000);
    f_leaf();
    work++;
}

TRACED void f_bottom_with_a_name_that_goes_on(void)
{
    kept = malloc(1000);
    usleep(2000);
    f_leaf();
    work++;
}

TRACED void f_down(int levels);

TRACED void f_step(int levels) /* NOLINT(misc-no-recursion) */
{
    f_down(levels - 1);
    work++;
}

TRACED void f_down(int levels) /* NOLINT(misc-no-recursion) */
{
    f_leaf();
    if (levels)
        f_step(levels);
    else
        f_bottom_with_a_name_that_goes_on();
    work++;
}

/* clang-format off */
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define MANY(each) TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4) TEN(each, 5) TEN(each, 6) TEN(each, 7) TEN(each, 8)
#define DEFINE(n) TRACED void f_one_##n(void) { f_leaf(); work++; }
#define CALL(n) f_one_##n();
MANY(DEFINE)
/* clang-format on */

TRACED void f_wide(void)
{
    for (int turn = 0; turn < REPEATS; turn++)
        f_leaf_holder();
    MANY(CALL)
    usleep(20000);
    work++;
}

TRACED void *f_worker(void *unused)
{
    f_down(3);
    return unused;
}

TRACED void *f_sleeper(void *number)
{
    sleepers[(long)number - WORKERS] = gettid();
    pause();
    work++;
    return NULL;
}

static bool is_paused(pid_t thread)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", thread);
    FILE *file = fopen(text, "r");
    bool is_in_pause = file && fgets(text, sizeof text, file) && strtol(text, NULL, 10) == SYS_pause;
    if (file)
        fclose(file);
    return is_in_pause;
}

static void *named_worker(void *number)
{
    char name[16];
    snprintf(name, sizeof name, "worker-%d", (int)(long)number % 100);
    pthread_setname_np(pthread_self(), name);
    return f_worker(NULL);
}

/* The workers name themselves and end at once. The sleepers are named by another, and die with the process. */
TRACED void f_crowd(void)
{
    pthread_t threads[WORKERS + SLEEPERS];
    for (long index = 0; index < WORKERS + SLEEPERS; index++)
        pthread_create(&threads[index], NULL, index < WORKERS ? named_worker : f_sleeper, (void *)index);
    for (int index = 0; index < WORKERS; index++)
        pthread_join(threads[index], NULL);
    for (int index = 0; index < SLEEPERS; index++)
        while (!is_paused(sleepers[index]))
            usleep(1000);
    f_down(LEVELS / 2);
    usleep(100000);
    for (int index = WORKERS; index < WORKERS + SLEEPERS; index++)
        pthread_setname_np(threads[index], "<b>nap</b>");
}

int main(int count, char **words)
{
    const char *shape = count > 1 ? words[1] : "";
    if (strcmp(shape, "deep") == 0) {
        f_leaf_holder();
        f_down(LEVELS);
    } else if (strcmp(shape, "wide") == 0) {
        f_wide();
    } else if (strcmp(shape, "crowd") == 0) {
        f_crowd();
    }
    return 0;
}
