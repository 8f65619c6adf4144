/* A thread of the tracer. It fires tick probes and frees the variables of threads that have ended. And it owns a robust
 * futex in the shared memory, which the kernel marks when the tracer dies, however it dies: the probes check that
 * word, and go inert. */
#include "engine/process/state.h"

#include "base/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Short enough that no thread id comes round again in between. */
#define SWEEP_PERIOD (100 * MILLISECOND)

enum { ORDER_TICK = 1, ORDER_END = 2 };

struct timer {
    const struct enabled_probe *probe; /* NULL for the sweep */
    uint64_t period, due;
};

struct timers {
    VECTOR_OF(struct timer);
};

static void set_timers(const struct process_engine *engine, struct arena *arena, struct timers *timers)
{
    uint64_t now = clock_now();
    VECTOR_EACH(enabled, &engine->setup.probes) {
        uint64_t period = enabled_kind(*enabled) == SITE_SAMPLE ? (*enabled)->probe->sites.items[0].sample.period : 0;
        if (period)
            VECTOR_PUSH(arena, timers, (struct timer){*enabled, period, now + period});
    }
    if (engine->residences.count && engine->setup.plan->compilation->storage.has_thread_variables)
        VECTOR_PUSH(arena, timers, (struct timer){NULL, SWEEP_PERIOD, now + SWEEP_PERIOD});
}

/* Runs the timer that is due first, if it is due, and returns how long until the next. Periods that have passed unseen
 * are not made up for, as the kernel's timers do not. */
static uint64_t run_timers(struct process_engine *engine, const struct timers *timers)
{
    struct timer *first = NULL;
    VECTOR_EACH(timer, timers)
        first = !first || timer->due < first->due ? timer : first;
    uint64_t now = clock_now();
    if (!first || first->due > now)
        return first ? first->due - now : SECOND;
    first->due += ((now - first->due) / first->period + 1) * first->period;
    if (!first->probe)
        shared_storage_sweep(engine);
    else if (engine->engine.control->running && !fire_in_tracer(engine, first->probe, 0, (uintptr_t)run_timers))
        engine->missed++;
    return 0;
}

static void *keep(void *argument)
{
    struct process_engine *engine = argument;
    uint32_t *owner = &engine->engine.control->owner;
    engine->robust_entry.next = &engine->robust_list.list;
    engine->robust_list =
        (struct robust_list_head){{&engine->robust_entry}, (long)((uintptr_t)owner - (uintptr_t)&engine->robust_entry)};
    syscall(SYS_set_robust_list, &engine->robust_list, sizeof engine->robust_list);
    __atomic_store_n(owner, gettid(), __ATOMIC_SEQ_CST);

    SCOPED(arena_free) struct arena arena = {0};
    struct timers timers = {0};
    for (eventfd_t orders = 0; !(orders & ORDER_END);) {
        struct timespec pause = clock_span(run_timers(engine, &timers));
        if (ppoll(&(struct pollfd){engine->keeper_orders, POLLIN}, 1, &pause, NULL) > 0 &&
            eventfd_read(engine->keeper_orders, &orders) == 0)
            set_timers(engine, &arena, &timers);
    }
    return NULL;
}

struct error *keeper_create(struct process_engine *engine)
{
    engine->keeper_orders = eventfd(0, EFD_CLOEXEC);
    int failure = engine->keeper_orders < 0 ? errno : pthread_create(&engine->keeper, NULL, keep, engine);
    if (failure) {
        descriptor_close(&engine->keeper_orders);
        return error_system(failure, "cannot start a thread");
    }
    while (!__atomic_load_n(&engine->engine.control->owner, __ATOMIC_ACQUIRE))
        sched_yield();
    return NULL;
}

void keeper_start_ticking(struct process_engine *engine)
{
    eventfd_write(engine->keeper_orders, ORDER_TICK);
}

void keeper_destroy(struct process_engine *engine)
{
    if (engine->keeper_orders < 0)
        return;
    eventfd_write(engine->keeper_orders, ORDER_END);
    pthread_join(engine->keeper, NULL);
    descriptor_close(&engine->keeper_orders);
}
