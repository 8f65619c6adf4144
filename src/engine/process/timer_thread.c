#include "engine/process/timer_thread.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/follow/queries.h"
#include "engine/process/storage/shared_memory.h"
#include "engine/process/tracer_probes.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Short enough that no thread id comes round again in between. */
#define SWEEP_PERIOD (100 * MILLISECOND)

#define LONGEST_SLEEP (100 * MILLISECOND)
/* For processes that cannot wake it, it spins for a while after each ring, and then looks less and less often. */
#define SPIN_TIME (MILLISECOND / 20)
#define LONGEST_NAP MILLISECOND

enum order { ORDER_WAIT, ORDER_TICK, ORDER_END };

struct timer_thread {
    pthread_t id;
    _Atomic enum order order;
    struct robust_list_head robust_list;
    struct robust_list robust_entry;
};

struct timer {
    enum { TIMER_TICK, TIMER_SWEEP, TIMER_TIMEBASE } kind;
    const struct enabled_probe *probe; /* of a tick */
    uint64_t period, due;
};

struct timers {
    VECTOR_OF(struct timer);
    bool are_set;
};

static void set_timers(const struct process_engine *engine, struct arena *arena, struct timers *timers)
{
    uint64_t now = clock_now();
    timers->are_set = true;
    VECTOR_EACH(enabled, &engine->setup.probes) {
        uint64_t period = enabled_kind(*enabled) == SITE_SAMPLE ? (*enabled)->probe->sites.items[0].sample.period : 0;
        if (period && engine_is_first(engine))
            VECTOR_PUSH(arena, timers, (struct timer){TIMER_TICK, *enabled, period, now + period});
    }
    if (engine->has_processes && engine->setup.plan->compilation->storage.has_thread_variables)
        VECTOR_PUSH(arena, timers, (struct timer){TIMER_SWEEP, NULL, SWEEP_PERIOD, now + SWEEP_PERIOD});
    if (engine->timebase.shared)
        VECTOR_PUSH(arena, timers, (struct timer){TIMER_TIMEBASE, NULL, TIMEBASE_PERIOD, now + TIMEBASE_PERIOD / 4});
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
    if (first->kind == TIMER_SWEEP)
        shared_memory_sweep(engine);
    else if (first->kind == TIMER_TIMEBASE)
        timebase_update(&engine->timebase);
    else if (engine->engine.control->running && !tracer_probes_fire(engine, first->probe, 0, (uintptr_t)run_timers))
        engine->missed_ticks++;
    return 0;
}

static void await_ring(struct rt_mailbox *mailbox, uint32_t heard, uint64_t pause, uint64_t last_ring)
{
    bool polls = __atomic_load_n(&mailbox->needs_polling, __ATOMIC_RELAXED);
    uint64_t quiet = clock_now() - last_ring;
    if (polls && quiet < SPIN_TIME)
        return;
    struct timespec span = clock_span(smaller(pause, polls ? smaller(quiet / 4, LONGEST_NAP) : LONGEST_SLEEP));
    syscall(SYS_futex, &mailbox->rings, FUTEX_WAIT, heard, &span);
}

static void *run_thread(void *argument)
{
    struct process_engine *engine = argument;
    uint32_t *owner = &engine->engine.control->owner;
    struct timer_thread *self = engine->timer_thread;
    self->robust_entry.next = &self->robust_list.list;
    self->robust_list =
        (struct robust_list_head){{&self->robust_entry}, (long)((uintptr_t)owner - (uintptr_t)&self->robust_entry)};
    syscall(SYS_set_robust_list, &self->robust_list, sizeof self->robust_list);
    __atomic_store_n(owner, gettid(), __ATOMIC_SEQ_CST);

    /* Probes that spin for an answer may fill every CPU. Only root may have the priority. */
    prctl(PR_SET_TIMERSLACK, 1);
    setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);

    SCOPED(arena_free) struct arena arena = {0};
    struct timers timers = {0};
    uint64_t last_ring = 0;
    for (uint32_t heard = 0; engine->timer_thread->order != ORDER_END;) {
        if (engine->timer_thread->order == ORDER_TICK && !timers.are_set)
            set_timers(engine, &arena, &timers);
        await_ring(engine->mailbox, heard, run_timers(engine, &timers), last_ring);
        uint32_t rings = __atomic_load_n(&engine->mailbox->rings, __ATOMIC_ACQUIRE);
        if (rings == heard)
            continue;
        heard = rings;
        if (queries_answer(engine))
            eventfd_write(engine->engine.calls, 1);
        last_ring = clock_now();
    }
    return NULL;
}

static void give_order(struct process_engine *engine, enum order order)
{
    engine->timer_thread->order = order;
    mailbox_ring(engine->mailbox);
}

struct error *timer_thread_create(struct process_engine *engine)
{
    engine->timer_thread = ARENA_NEW(&engine->arena, struct timer_thread);
    engine->engine.calls = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int failure = engine->engine.calls < 0 ? errno : thread_start(&engine->timer_thread->id, 0, run_thread, engine);
    if (failure) {
        descriptor_close(&engine->engine.calls);
        engine->timer_thread = NULL;
        return error_system(failure, "cannot start a thread");
    }
    while (!__atomic_load_n(&engine->engine.control->owner, __ATOMIC_ACQUIRE))
        sched_yield();
    return NULL;
}

void timer_thread_start_ticking(struct process_engine *engine)
{
    give_order(engine, ORDER_TICK);
}

void timer_thread_destroy(struct process_engine *engine)
{
    if (!engine->timer_thread)
        return;
    give_order(engine, ORDER_END);
    pthread_join(engine->timer_thread->id, NULL);
    descriptor_close(&engine->engine.calls);
    engine->timer_thread = NULL;
}
