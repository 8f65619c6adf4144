/* Threads that come and go, and threads that share per-CPU counters. */
#include "torture.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/rseq.h>

static void *live_briefly(void *argument)
{
    uint64_t value = (uintptr_t)argument;
    char *text = strdup("a thread's own");
    REQUIRE(text);
    for (int i = 0; i < 5; i++)
        value = work(text, value);
    free(text);
    return (void *)value;
}

uint64_t churn_threads(uint64_t random)
{
    pthread_t threads[6];
    uint64_t count = draw_between(&random, 1, COUNT(threads)), sum = 0;
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(live_briefly, (void *)draw(&random));
    for (size_t i = 0; i < count; i++)
        sum += join_thread(threads[i]);
    return sum;
}

static _Atomic uint64_t detached_sum;
static sem_t detached_done;

static void *live_detached(void *argument)
{
    detached_sum += (uintptr_t)live_briefly(argument);
    REQUIRE(sem_post(&detached_done) == 0);
    return NULL;
}

__attribute__((constructor)) static void prepare_semaphore(void)
{
    REQUIRE(sem_init(&detached_done, 0, 0) == 0);
}

uint64_t detach_threads(uint64_t random)
{
    uint64_t count = draw_between(&random, 1, 6);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        pthread_attr_setstacksize(&attributes, draw_between(&random, 16, 4096) * PAGE);
        REQUIRE(pthread_create(&thread, &attributes, live_detached, (void *)draw(&random)) == 0);
    }
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i < count; i++)
        REQUIRE(sem_wait(&detached_done) == 0);
    return atomic_exchange(&detached_sum, 0);
}

static uint64_t per_cpu[8192]; /* the most CPUs that Linux supports */

/* The commit is the short instruction before `ret`, where the jump of a return probe would like to go. */
void increment_on_cpu(struct rseq *area, uint64_t *counters);
__asm__(".pushsection __rseq_cs, \"aw\"\n"
        ".balign 32\n"
        ".Ldescriptor: .long 0, 0\n"
        "    .quad .Lstart, .Lcommitted - .Lstart, .Labort\n"
        ".popsection\n"
        ".pushsection .text\n"
        ".type increment_on_cpu, @function\n"
        "increment_on_cpu: .cfi_startproc\n"
        ".Lretry: lea .Ldescriptor(%rip), %rax\n"
        "    mov %rax, 8(%rdi)\n"
        ".Lstart: mov 4(%rdi), %eax\n"
        "    lea (%rsi, %rax, 8), %rcx\n"
        "    mov (%rcx), %rdx\n"
        "    inc %rdx\n"
        "    mov %rdx, (%rcx)\n"
        ".Lcommitted: ret\n"
        "    .byte 0x0f, 0xb9, 0x3d\n" /* ud1, whose operand is glibc's signature */
        "    .long 0x53053053\n"
        ".Labort: jmp .Lretry\n"
        "    .cfi_endproc\n"
        ".size increment_on_cpu, . - increment_on_cpu\n"
        ".popsection\n");

static void increment(struct alarm *alarm)
{
    (void)alarm;
    increment_on_cpu((struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset), per_cpu);
}

/* Each alarm adds one, in the middle of other additions. Returns how many of those others there were. */
static void *increment_under_alarms(void *alarms)
{
    uintptr_t others = 0;
    struct alarm alarm = {.action = increment};
    alarm_create(&alarm);
    for (uintptr_t i = 0; i < (uintptr_t)alarms; i++)
        for (alarm_set(&alarm, 40); alarm.is_set; others++)
            increment(NULL);
    alarm_delete(&alarm);
    return (void *)others;
}

uint64_t count_per_cpu(uint64_t random)
{
    REQUIRE(__rseq_size > 0);
    memset(per_cpu, 0, sizeof per_cpu);
    pthread_t threads[3];
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(increment_under_alarms, (void *)draw_between(&random, 5, 20));
    for (size_t i = 0; i < COUNT(threads); i++)
        total -= join_thread(threads[i]);
    for (size_t cpu = 0; cpu < COUNT(per_cpu); cpu++)
        total += per_cpu[cpu];
    return total;
}
