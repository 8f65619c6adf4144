// Ways of leaving a function other than by returning. The first argument picks one. Traced functions begin with f_.
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <sched.h>
#include <semaphore.h>
#include <thread>
#include <unistd.h>
#include <vector>

// Weak, so that the compiler can assume nothing of them and keeps every call.
#define TRACED extern "C" __attribute__((weak)) void

static sigjmp_buf landing;
static sem_t turns[2];

TRACED f_leaf()
{
}

TRACED f_inner(void (*action)())
{
    action();
    f_leaf();
}

TRACED f_outer(void (*action)())
{
    try {
        if (sigsetjmp(landing, 1) == 0)
            f_inner(action);
    } catch (int) {
    }
    f_leaf();
}

TRACED f_jump()
{
    siglongjmp(landing, 1);
}

TRACED f_throw()
{
    throw 1;
}

TRACED f_handler(int)
{
    f_leaf();
}

static void raise_signal()
{
    raise(SIGUSR1);
}

static void move_between_cpus()
{
    for (int cpu = 0; cpu < 2; cpu++) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        sched_setaffinity(0, sizeof only, &only);
        f_leaf();
    }
}

// In a thread, whose own stack lies below the handler's.
static void handle_on_another_stack()
{
    char room[1 << 16];
    std::thread([&room] {
        stack_t stack = {room, 0, sizeof room};
        sigaltstack(&stack, nullptr);
        f_outer(raise_signal);
    }).join();
}

static void take_turns()
{
    std::thread second([] {
        sem_wait(&turns[1]);
        f_outer([] {});
        sem_post(&turns[0]);
    });
    f_outer([] {
        sem_post(&turns[1]);
        sem_wait(&turns[0]);
    });
    second.join();
}

static void call_from_a_crowd()
{
    std::vector<std::thread> threads(4);
    for (auto &thread : threads)
        thread = std::thread([] {
            for (int call = 0; call < 250000; call++)
                getppid();
        });
    for (auto &thread : threads)
        thread.join();
}

int main(int count, char **words)
{
    struct sigaction action = {};
    action.sa_handler = f_handler;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);

    static const struct {
        const char *name;
        void (*run)();
    } shapes[] = {
        {"jump", [] { f_outer(f_jump); }},
        {"throw", [] { f_outer(f_throw); }},
        {"signal", [] { f_outer(raise_signal); }},
        {"other-stack", handle_on_another_stack},
        {"move", [] { f_outer(move_between_cpus); }},
        {"ask", [] { f_outer([] { getppid(); }); }},
        {"turns", take_turns},
        {"crowd", call_from_a_crowd},
    };
    for (const auto &shape : shapes) {
        if (count == 2 && strcmp(shape.name, words[1]) == 0) {
            shape.run();
            return 0;
        }
    }
    return 2;
}
