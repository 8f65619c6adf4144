/* A server of the prefork kind, whose requests come on standard input. Each line is a letter and a worker's number. The
 * master passes it on, waits until it is done, and prints "done N PID", where N counts the lines.
 *
 *     f  start that worker           r  serve a request, which leaks    i  free a block that it inherited
 *     b  burn some time              n  nap                             e  leak, and then run this program anew
 *     x  leak, and then exit         c  crash                           C  start a worker that crashes at once
 *     t  leak in a new thread        g  grow by 64 MB                   o  serve a request on a coroutine, or resume it
 *     E  fail to run a program, and then serve a request                m  serve 800 requests
 *
 * It starts as many workers as its first argument says, and with a second they become that user's. */
#include "opaque.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { MOST_WORKERS = 64, CHANNEL = 100, LEAK = 1000, INHERITED = 5000 };

static void *volatile kept, *volatile inherited;
static ucontext_t main_context, coroutine;
static int user;

OPAQUE void leak_request(size_t size)
{
    kept = malloc(size);
}

OPAQUE void leak_in_master(void)
{
    inherited = malloc(INHERITED);
}

OPAQUE int parse_request(int number)
{
    if (number % 2)
        return getppid() > 0;
    kept = NULL;
    return 0;
}

OPAQUE void handle_request(int number)
{
    parse_request(number);
    leak_request(LEAK + number);
    kept = malloc(64);
    free(kept);
    kept = NULL;
}

OPAQUE void burn(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        for (volatile int turn = 0; turn < 1000000;)
            turn++;
}

OPAQUE void nap(void)
{
    usleep(100000);
    kept = NULL;
}

OPAQUE void crash(void)
{
    *(volatile int *)kept = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

OPAQUE void on_coroutine(void)
{
    swapcontext(&coroutine, &main_context);
    kept = NULL;
}

static void run_coroutine(void)
{
    static char stack[1 << 16];
    if (!coroutine.uc_link) {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &main_context;
        makecontext(&coroutine, on_coroutine, 0);
    }
    swapcontext(&main_context, &coroutine);
}

static void *in_thread(void *number)
{
    handle_request((int)(long)number);
    return NULL;
}

static void obey(char order, int number, const char *program)
{
    char text[16];
    pthread_t thread;
    snprintf(text, sizeof text, "%d", -1 - number);
    if (order == 'E')
        execl("/nonexistent", "nonexistent", NULL);
    if (strchr("rexE", order))
        handle_request(number);
    for (int count = 0; order == 'm' && count < 800; count++)
        handle_request(number);
    kept = NULL;
    if (order == 'i')
        free(inherited);
    else if (order == 'b')
        burn();
    else if (order == 'n')
        nap();
    else if (order == 'e')
        execl(program, program, text, NULL);
    else if (order == 'x')
        exit(0);
    else if (order == 'c')
        crash();
    else if (order == 'o')
        run_coroutine();
    else if (order == 'g')
        memset(kept = malloc(64 << 20), 1, 64 << 20);
    else if (order == 't' && pthread_create(&thread, NULL, in_thread, (void *)(long)number) == 0)
        pthread_join(thread, NULL);
}

static void work(int number, const char *program)
{
    for (char order = 0; write(CHANNEL, "", 1) == 1 && read(CHANNEL, &order, 1) == 1;)
        obey(order, number, program);
    _exit(0);
}

static struct {
    pid_t id;
    int channel;
} workers[MOST_WORKERS];

static void start(int number, int crashes, const char *program)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    workers[number].channel = ends[0];
    workers[number].id = fork();
    if (!workers[number].id) {
        kept = NULL;
        if (crashes)
            crash();
        dup2(ends[1], CHANNEL);
        close_range(3, CHANNEL - 1, 0);
        if (user && setuid(user) != 0)
            _exit(1);
        work(number, program);
    }
    close(ends[1]);
}

static void await(int number)
{
    int status = 0;
    if (read(workers[number].channel, &(char){0}, 1) == 1)
        return;
    waitpid(workers[number].id, &status, 0);
    close(workers[number].channel);
    if (WIFSIGNALED(status))
        printf("signal %d\n", WTERMSIG(status));
}

int main(int count, char **words)
{
    int first = count > 1 ? (int)strtol(words[1], NULL, 10) : 0;
    if (first < 0)
        work(-1 - first, words[0]);
    user = count > 2 ? (int)strtol(words[2], NULL, 10) : 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int number = 0; number < first; number++) {
        start(number, 0, words[0]);
        await(number);
    }
    puts("ready");
    char word[16];
    for (int done = 0; scanf("%15s", word) == 1;) {
        char order = word[0];
        int number = (int)strtol(word + 1, NULL, 10);
        if (order == 'f')
            leak_in_master();
        if (order == 'f' || order == 'C')
            start(number, order == 'C', words[0]);
        else if (write(workers[number].channel, &order, 1) != 1)
            return 1;
        await(number);
        printf("done %d %d\n", ++done, workers[number].id);
    }
    return 0;
}
