/* Signal handlers that interrupt probed code, and what they then do to it. */
#include "torture.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define QUEUED_SIGNAL (SIGRTMIN + 1)
#define NESTED_SIGNAL (SIGRTMIN + 2)
#define AUTODISARM ((int)(1U << 31)) /* SS_AUTODISARM, which glibc's headers lack */

enum { ALARMS = 8, ALTERNATE_STACK = 16 * PAGE };

void alarm_create(struct alarm *alarm)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL, .sigev_value.sival_ptr = alarm};
    event._sigev_un._tid = gettid();
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &alarm->timer) == 0);
}

void alarm_set(struct alarm *alarm, int64_t delay)
{
    alarm->is_set = true;
    REQUIRE(timer_settime(alarm->timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay * 1000}, NULL) == 0);
}

void alarm_delete(struct alarm *alarm)
{
    REQUIRE(!alarm->is_set && timer_delete(alarm->timer) == 0);
}

static void on_alarm(int number, siginfo_t *information, void *context)
{
    REQUIRE(number == ALARM_SIGNAL && information->si_code == SI_TIMER && context);
    struct alarm *alarm = information->si_value.sival_ptr;
    alarm->is_set = false;
    alarm->action(alarm);
}

static uint64_t work_until_alarm(struct alarm *alarm, const char *text, uint64_t random)
{
    uint64_t result = work(text, random);
    for (alarm_set(alarm, (int64_t)(20 + random % 180)); alarm->is_set;)
        REQUIRE(work(text, random) == result);
    return result;
}

static void work_in_handler(struct alarm *alarm)
{
    uint64_t *value = alarm->argument;
    *value = work("in a handler", *value);
}

static uint64_t take_alarms(uint64_t random, void (*action)(struct alarm *))
{
    uint64_t value = draw(&random), sum = 0;
    struct alarm alarm = {.action = action, .argument = &value};
    alarm_create(&alarm);
    for (int i = 0; i < ALARMS; i++)
        sum += work_until_alarm(&alarm, "interrupted", draw(&random));
    alarm_delete(&alarm);
    return sum + value;
}

uint64_t take_timer_signals(uint64_t random)
{
    return take_alarms(random, work_in_handler);
}

/* The digest depends on the order in which the signals come, and on their values. */
static _Atomic uint64_t queued_digest;
static atomic_int queued_left;

static void on_queued(int number, siginfo_t *information, void *context)
{
    REQUIRE(number == QUEUED_SIGNAL && information->si_code == SI_QUEUE && context);
    queued_digest = work("queued", queued_digest + (uintptr_t)information->si_value.sival_ptr);
    queued_left--;
}

static void *receive_queued(void *argument)
{
    uint64_t result = work("receiving", (uintptr_t)argument);
    while (queued_left > 0)
        REQUIRE(work("receiving", (uintptr_t)argument) == result);
    return (void *)result;
}

uint64_t take_queued_signals(uint64_t random)
{
    int count = (int)draw_between(&random, 4, 24);
    queued_digest = 0;
    queued_left = count;
    pthread_t receiver = start_thread(receive_queued, (void *)draw(&random));
    for (int i = 0; i < count; i++) {
        if (draw(&random) % 4 == 0)
            nap(100);
        REQUIRE(pthread_sigqueue(receiver, QUEUED_SIGNAL, (union sigval){.sival_ptr = (void *)draw(&random)}) == 0);
    }
    uint64_t result = join_thread(receiver);
    REQUIRE(queued_left == 0);
    return result + queued_digest;
}

static sigjmp_buf landing;

static void jump_out(struct alarm *alarm)
{
    work_in_handler(alarm);
    siglongjmp(landing, 1);
}

static NOINLINE void work_until_jump(struct alarm *alarm, uint64_t random)
{
    if (sigsetjmp(landing, true) == 0) {
        work_until_alarm(alarm, "abandoned", random);
        REQUIRE(!"the handler returned");
    }
}

uint64_t jump_from_handler(uint64_t random)
{
    uint64_t value = draw(&random);
    struct alarm alarm = {.action = jump_out, .argument = &value};
    alarm_create(&alarm);
    for (int i = 0; i < ALARMS; i++)
        work_until_jump(&alarm, draw(&random));
    alarm_delete(&alarm);
    return value;
}

/* The interrupted code holds no lock, so fork() is safe. */
static void fork_now(struct alarm *alarm)
{
    *(pid_t *)alarm->argument = fork();
}

/* Both processes return from the handler, to whatever it interrupted. */
uint64_t fork_in_handler(uint64_t random)
{
    pid_t child = -1;
    struct alarm alarm = {.action = fork_now, .argument = &child};
    alarm_create(&alarm);
    uint64_t result = work_until_alarm(&alarm, "forking", random);
    if (child == 0)
        _exit((int)(work("child", result) % 100));
    alarm_delete(&alarm);
    return result + wait_for_child(child);
}

static void protect_page(struct alarm *alarm)
{
    REQUIRE(mprotect(alarm->argument, PAGE, PROT_NONE) == 0);
}

static void unmap_page(struct alarm *alarm)
{
    unmap_guarded(alarm->argument, PAGE);
}

uint64_t unmap_in_handler(uint64_t random)
{
    uint64_t sum = 0;
    struct alarm alarm = {0};
    alarm_create(&alarm);
    for (int i = 0; i < ALARMS; i++) {
        char *page = map_guarded(NULL, PAGE);
        memset(page, 'p', PAGE - 1);
        alarm.argument = page;
        alarm.action = draw(&random) % 2 ? protect_page : unmap_page;
        sum += work_until_alarm(&alarm, page, draw(&random));
        sum += work(page, sum);
        if (alarm.action == protect_page)
            unmap_guarded(page, PAGE);
    }
    alarm_delete(&alarm);
    return sum;
}

static stack_t outer_stack, inner_stack;
static _Atomic uint64_t nested_digest;

static bool is_running_on(const stack_t *stack)
{
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static void on_nested(int number, siginfo_t *information, void *context)
{
    REQUIRE(number == NESTED_SIGNAL && information && context);
    REQUIRE(is_running_on(outer_stack.ss_flags ? &inner_stack : &outer_stack));
    nested_digest = work("nested", nested_digest);
}

/* A handler can name another alternate stack only if its own has disarmed itself. */
static void nest(struct alarm *alarm)
{
    REQUIRE(is_running_on(&outer_stack));
    if (outer_stack.ss_flags)
        REQUIRE(sigaltstack(&inner_stack, NULL) == 0);
    REQUIRE(raise(NESTED_SIGNAL) == 0);
    work_in_handler(alarm);
}

uint64_t nest_alternate_stacks(uint64_t random)
{
    outer_stack = (stack_t){map_guarded(NULL, ALTERNATE_STACK), draw(&random) % 2 ? AUTODISARM : 0, ALTERNATE_STACK};
    inner_stack = (stack_t){map_guarded(NULL, ALTERNATE_STACK), 0, ALTERNATE_STACK};
    nested_digest = 0;
    REQUIRE(sigaltstack(&outer_stack, NULL) == 0);
    uint64_t result = take_alarms(random, nest);
    REQUIRE(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    unmap_guarded(outer_stack.ss_sp, ALTERNATE_STACK);
    unmap_guarded(inner_stack.ss_sp, ALTERNATE_STACK);
    return result + nested_digest;
}

static void install(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

void install_handlers(void)
{
    install(ALARM_SIGNAL, on_alarm);
    install(QUEUED_SIGNAL, on_queued);
    install(NESTED_SIGNAL, on_nested);
}
