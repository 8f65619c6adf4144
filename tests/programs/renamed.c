/* renamed HOW: once it has read a line, changes its threads' names or ids in that way, again and again. After each
 * change it tells work() what they are. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHANGES = 10, CALLS = 100 };

static const char *how;
static int early_file = -1;
static char name[16] = "first";
static long user, group;
static pthread_barrier_t turn;

__attribute__((noinline)) void work(const char *its_name, long its_user, long its_group)
{
    __asm__ volatile("nop; nop; nop; nop; nop" : : "r"(its_name), "r"(its_user), "r"(its_group) : "memory");
}

static void must(int holds)
{
    if (!holds)
        abort();
}

static int is(const char *word)
{
    return strcmp(how, word) == 0;
}

static void *watch(void *unused)
{
    for (int change = 0; change < CHANGES; change++) {
        pthread_barrier_wait(&turn);
        if (is("prctl"))
            must(prctl(PR_SET_NAME, name) == 0);
        if (is("bare"))
            must(syscall(SYS_setresgid, group, -1, -1) == 0 && syscall(SYS_setresuid, user, -1, -1) == 0);
        for (int call = 0; call < CALLS; call++)
            work(name, user, group);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static int open_name(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", getpid());
    return open(path, O_WRONLY);
}

static void *change(void *first_thread)
{
    for (int count = 0; count < CHANGES; count++) {
        if (is("ids") || is("bare"))
            group = (user = 100 + count) + 50;
        else
            snprintf(name, sizeof name, "name %d", count);
        if (is("ids"))
            must(setresgid(group, -1, -1) == 0 && setresuid(user, -1, -1) == 0);
        if (is("pthread"))
            must(pthread_setname_np(*(pthread_t *)first_thread, name) == 0);
        if (is("file") && count == 1)
            early_file = open_name();
        if (is("file") && count == 0)
            strcpy(name, "first");
        if (early_file >= 0)
            must(write(early_file, name, strlen(name)) > 0);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    how = arguments[count - 1];
    prctl(PR_SET_NAME, name);
    early_file = is("early") ? open_name() : -1;
    puts("ready");
    fflush(stdout);
    getchar();
    pthread_t self = pthread_self();
    pthread_t other;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&other, NULL, change, &self);
    watch(NULL);
    return pthread_join(other, NULL);
}
