/* Green threads, between which a timer's handler switches. All but one are parked at whatever instruction the signal
 * found them, and the first stays parked for the whole round. The signal is blocked during a switch.
 *
 * A tracer may treat a program differently for importing swapcontext(), so only some builds have it.
 */
#include "torture.h"

#include <setjmp.h>
#include <ucontext.h>

enum { GREEN_THREADS = 6, HOME = GREEN_THREADS, GREEN_STACK = 16 * PAGE };

static __thread struct scheduler {
    struct green {
        char *stack;
        sigjmp_buf jump;
        ucontext_t context;
        bool has_started;
        uint64_t value;
    } threads[GREEN_THREADS + 1];
    void (*transfer)(struct green *from, struct green *to);
    struct alarm alarm;
    volatile bool is_over;
    int64_t deadline;
    unsigned current, switches;
} * scheduler;

static void switch_to(unsigned next)
{
    struct green *from = &scheduler->threads[scheduler->current];
    scheduler->current = next;
    scheduler->transfer(from, &scheduler->threads[next]);
}

static void preempt(struct alarm *alarm)
{
    (void)alarm;
    if (++scheduler->switches % 8 == 0)
        nap(3 * MILLISECOND);
    if (scheduler->switches > GREEN_THREADS && now() >= scheduler->deadline)
        switch_to(HOME);
    else
        switch_to(scheduler->current % (GREEN_THREADS - 1) + 1);
}

/* The alarm is set with its signal blocked, so that no thread is parked halfway through setting it. */
static void set_alarm(void)
{
    block_signal(SIG_BLOCK, ALARM_SIGNAL);
    if (!scheduler->is_over)
        alarm_set(&scheduler->alarm, 100);
    block_signal(SIG_UNBLOCK, ALARM_SIGNAL);
}

static void run_green_thread(void)
{
    struct green *self = &scheduler->threads[scheduler->current];
    uint64_t result = work("green", self->value);
    while (!scheduler->is_over) {
        if (!scheduler->alarm.is_set)
            set_alarm();
        REQUIRE(work("green", self->value) == result);
    }
    self->value = result;
    block_signal(SIG_BLOCK, ALARM_SIGNAL);
    switch_to(HOME);
}

static uint64_t run_green_threads(uint64_t random, void (*transfer)(struct green *, struct green *))
{
    struct scheduler state = {.transfer = transfer, .alarm.action = preempt, .current = HOME};
    scheduler = &state;
    state.deadline = draw_deadline(&random, 500 * MILLISECOND);
    state.threads[HOME].has_started = true;
    for (unsigned i = 0; i < GREEN_THREADS; i++) {
        state.threads[i].stack = map_guarded(NULL, GREEN_STACK);
        state.threads[i].value = draw(&random);
    }
    alarm_create(&state.alarm);
    block_signal(SIG_BLOCK, ALARM_SIGNAL);
    switch_to(0);

    uint64_t sum = 0;
    state.is_over = true;
    for (unsigned i = 0; i < GREEN_THREADS; i++) {
        switch_to(i);
        sum += state.threads[i].value;
        unmap_guarded(state.threads[i].stack, GREEN_STACK);
    }
    alarm_delete(&state.alarm);
    scheduler = NULL;
    return sum;
}

static void transfer_by_siglongjmp(struct green *from, struct green *to)
{
    if (sigsetjmp(from->jump, true))
        return;
    if (to->has_started)
        siglongjmp(to->jump, 1);
    to->has_started = true;
    void *abandoned;
    switch_context(&abandoned, new_context(to->stack + GREEN_STACK, run_green_thread));
}

uint64_t preempt_by_siglongjmp(uint64_t random)
{
    return run_green_threads(random, transfer_by_siglongjmp);
}

#ifdef WITH_SWAPCONTEXT
static void transfer_by_swapcontext(struct green *from, struct green *to)
{
    if (!to->has_started) {
        to->has_started = true;
        REQUIRE(getcontext(&to->context) == 0);
        to->context.uc_stack = (stack_t){.ss_sp = to->stack, .ss_size = GREEN_STACK};
        makecontext(&to->context, run_green_thread, 0);
    }
    REQUIRE(swapcontext(&from->context, &to->context) == 0);
}

uint64_t preempt_by_swapcontext(uint64_t random)
{
    return run_green_threads(random, transfer_by_swapcontext);
}
#endif
