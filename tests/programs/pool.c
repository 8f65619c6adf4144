/* A server with a pool of worker processes. It takes orders, one a line, and prints "did" and the number of workers.
 *
 *     grow N      start N workers                  trickle N   start them a millisecond apart, each from the last
 *     work N      each serves N requests           load PATH   each loads the library and calls it once
 *     become UID  each gives up root               rename NAME each takes that name
 *     brief N     N children serve once and end    run PATH    a child runs that copy of this program, which serves
 * once
 */
#include "opaque.h"

#include <dlfcn.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct board {
    atomic_int round, workers, done;
    char verb[16], word[PATH_MAX];
} * board;

OPAQUE long serve(long request)
{
    DTRACE_PROBE1(pool, request, request);
    return request + syscall(SYS_getpgid, 0);
}

static void await(atomic_int *word, int old)
{
    syscall(SYS_futex, word, FUTEX_WAIT, old, NULL);
}

static void raise_count(atomic_int *word, int waiters)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, waiters);
}

static void await_count(atomic_int *word, int wanted)
{
    for (int now = 0; (now = *word) < wanted;)
        await(word, now);
}

static void obey(void)
{
    long number = strtol(board->word, NULL, 10);
    for (long request = 0; !strcmp(board->verb, "work") && request < number; request++)
        serve(request);
    if (!strcmp(board->verb, "load"))
        ((long (*)(long))dlsym(dlopen(board->word, RTLD_NOW), "plugin_work"))(1);
    if (!strcmp(board->verb, "become") && !getuid() && setuid(number) != 0)
        abort();
    if (!strcmp(board->verb, "rename"))
        prctl(PR_SET_NAME, board->word);
    if (!strcmp(board->verb, "quit"))
        _exit(0);
}

static void start_worker(long more)
{
    if (fork())
        return;
    for (; more > 0; more--) {
        usleep(1000);
        if (fork())
            break;
    }
    int round = board->round;
    raise_count(&board->workers, 1);
    for (;; raise_count(&board->done, 1)) {
        await_count(&board->round, ++round);
        obey();
    }
}

static void serve_briefly(const char *program)
{
    pid_t child = fork();
    int status = 0;
    if (!child && program)
        execl(program, program, "once", NULL);
    if (!child)
        _exit(!program && serve(0) < 0);
    if (waitpid(child, &status, 0) != child || status)
        abort();
}

static void take_order(void)
{
    long number = strtol(board->word, NULL, 10);
    int workers = board->workers;
    if (!strcmp(board->verb, "grow") || !strcmp(board->verb, "trickle")) {
        for (long index = 0; index < (board->verb[0] == 'g' ? number : 1); index++)
            start_worker(board->verb[0] == 'g' ? 0 : number - 1);
        await_count(&board->workers, workers + (int)number);
    } else if (!strcmp(board->verb, "brief")) {
        while (number-- > 0)
            serve_briefly(NULL);
    } else if (!strcmp(board->verb, "run")) {
        serve_briefly(board->word);
    } else {
        board->done = 0;
        raise_count(&board->round, INT_MAX);
        await_count(&board->done, workers);
    }
}

int main(int count, __attribute__((unused)) char **words)
{
    if (count > 1)
        return serve(0) < 0;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (scanf("%15s %4000s", board->verb, board->word) == 2) {
        take_order();
        printf("did %d\n", board->workers);
    }
    strcpy(board->verb, "quit");
    raise_count(&board->round, INT_MAX);
    return 0;
}
