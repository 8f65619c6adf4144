/* crowd park COUNT   COUNT threads are all in the middle of a probe on work() at once, and then each calls it 100 times
 * crowd jump COUNT   a signal handler jumps out of that probe COUNT times, and after each work() is called undisturbed
 *
 * The trap flag finds the middle of the probe: it is single-stepped until it has run a while. */
#include <err.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { TRAP_FLAG = 0x100, STEPS_INTO_PROBE = 110, CALLS = 100, KEYS = 100, STACK_SIZE = 64 << 10 };

static __thread int steps;
static pthread_barrier_t all_inside, all_out;
static sigjmp_buf outside;
static int jumps;

__attribute__((noinline)) long work(const char *name, long key, long value)
{
    __asm__ volatile("" : "+r"(value) : "r"(name), "r"(key) : "memory");
    return value;
}

static void on_step(int signal, siginfo_t *details, void *context)
{
    (void)signal;
    (void)details;
    if (++steps < STEPS_INTO_PROBE)
        return;
    steps = 0;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    if (jumps)
        siglongjmp(outside, 1);
    pthread_barrier_wait(&all_inside);
}

static void work_step_by_step(long value)
{
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory");
    work("stepped", 0, value);
    __asm__ volatile("");
}

static void *park(void *number)
{
    work_step_by_step((long)number);
    for (long call = 0; call < CALLS; call++)
        work("plain", call % KEYS, (long)number);
    pthread_barrier_wait(&all_out);
    return NULL;
}

static void park_threads(long count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&all_inside, NULL, count);
    pthread_barrier_init(&all_out, NULL, count + 1);
    for (long number = 1; number <= count; number++)
        if (pthread_create(&(pthread_t){0}, &attributes, park, (void *)number) != 0)
            errx(1, "cannot start thread %ld", number);
    pthread_barrier_wait(&all_out);
}

static void jump_out(long count)
{
    jumps = 1;
    for (volatile long done = 0; done < count; done++) {
        if (!sigsetjmp(outside, 1))
            work_step_by_step(0);
        work("plain", 0, done);
    }
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    (strcmp(arguments[1], "park") == 0 ? park_threads : jump_out)(strtol(arguments[2], NULL, 10));
    return 0;
}
