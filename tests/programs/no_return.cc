// Calls that never return, each followed by a loop in f_spender. The first argument picks one.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <pthread.h>
#include <unistd.h>

/* Weak, so that the compiler can assume nothing of them and keeps every call. */
#define TRACED extern "C" __attribute__((weak)) void

static sigjmp_buf landing;
static volatile int turns;

TRACED f_leaf()
{
    turns = turns + 1;
}

TRACED f_handler(int)
{
    f_leaf();
    turns = turns + 1;
}

TRACED f_jumping_handler(int)
{
    siglongjmp(landing, 1);
}

TRACED f_raise(int signal)
{
    raise(signal);
    turns = turns + 1;
}

TRACED f_throw(int)
{
    throw 1;
}

TRACED f_big(void (*action)(int))
{
    volatile unsigned char room[100000];
    room[0] = 0;
    action(room[0]);
    turns = turns + 1;
}

TRACED f_thread()
{
    f_leaf();
    pthread_exit(nullptr);
}

static void end_a_thread()
{
    pthread_t thread;
    pthread_create(
        &thread, nullptr, [](void *) -> void * { return f_thread(), nullptr; }, nullptr);
    pthread_join(thread, nullptr);
}

// Deeper than the calls that were left.
__attribute__((noinline)) static void call_from_below()
{
    volatile unsigned char room[1000];
    room[0] = 0;
    f_leaf();
    turns = room[0];
}

TRACED f_spender(const char *shape)
{
    try {
        if (sigsetjmp(landing, 1) != 0)
            turns = turns + 1;
        else if (strcmp(shape, "signal") == 0)
            f_raise(SIGUSR1);
        else if (strcmp(shape, "jump-from-handler") == 0)
            f_raise(SIGUSR2);
        else if (strcmp(shape, "jump") == 0)
            f_big(f_jumping_handler);
        else if (strcmp(shape, "throw") == 0)
            f_big(f_throw);
        else if (strcmp(shape, "thread") == 0)
            end_a_thread();
    } catch (int) {
    }
    for (long count = 0; count < 100000000; count++)
        turns = turns + 1;
    call_from_below();
    turns = turns + 1;
}

TRACED f_exec()
{
    execl("/bin/sleep", "sleep", "1", nullptr);
    turns = turns + 1;
}

// The second argument says where handlers run.
int main(int count, char **words)
{
    static char far[1 << 16];
    char carved[1 << 16];
    if (count != 3)
        return 2;
    stack_t stack = {strcmp(words[2], "carved") == 0 ? carved : far, 0, sizeof far};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_flags = strcmp(words[2], "same") == 0 ? 0 : SA_ONSTACK;
    action.sa_handler = f_handler;
    sigaction(SIGUSR1, &action, nullptr);
    action.sa_handler = f_jumping_handler;
    sigaction(SIGUSR2, &action, nullptr);
    if (strcmp(words[1], "exec") == 0)
        f_exec();
    if (strcmp(words[1], "brief-thread") == 0) {
        end_a_thread();
        return sleep(1);
    }
    f_spender(words[1]);
    return 0;
}
