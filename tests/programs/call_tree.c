/* Makes a known tree of calls, none of them a tail call. With "wait" it first waits for a line, and with "threads"
 * several threads make the tree at once, each moving to another CPU in the middle. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#define TRACED __attribute__((noinline, used))

enum { THREADS = 4 };
static volatile int work;
static int is_restless;
static cpu_set_t allowed;

__attribute__((constructor)) TRACED void constructor(void)
{
    work++;
}

static void move_to_another_cpu(void)
{
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
}

/* New threads inherit this, so that each is still where it began when it chooses where to move. */
static void stay_on_this_cpu(void)
{
    cpu_set_t one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

TRACED long tree_leaf(long number)
{
    work++;
    return number + 1;
}

TRACED long tree_branch(long depth)
{
    long sum = depth ? tree_branch(depth - 1) : tree_leaf(41);
    work++;
    return sum;
}

TRACED void *tree_root(void *result)
{
    tree_branch(work ? 1 : 0);
    if (is_restless)
        move_to_another_cpu();
    tree_leaf(work ? 6 : 0);
    work++;
    return result;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "wait") == 0) {
        puts("waiting");
        fflush(stdout);
        getchar();
    }
    is_restless = strcmp(mode, "threads") == 0;
    if (is_restless)
        stay_on_this_cpu();
    pthread_t threads[THREADS];
    for (int index = 0; is_restless && index < THREADS; index++)
        pthread_create(&threads[index], NULL, tree_root, NULL);
    for (int index = 0; is_restless && index < THREADS; index++)
        pthread_join(threads[index], NULL);
    if (!is_restless)
        tree_root(NULL);
    return 0;
}
