#include "consume/quiescence.h"

#include "base/blocking.h"
#include "base/clock.h"
#include "machine/ordering.h"

enum { SPINS = 200 };

static void note_firings(struct firing_wait *wait, const struct engine *engine)
{
    const struct layout *layout = &engine->layout;
    for (uint64_t lane = 0; lane < layout->lane_count; lane++) {
        for (uint64_t level = layout_levels_used(layout, engine->memory, lane); level-- > 0;) {
            const uint64_t *sequence =
                &((struct rt_scratch *)(engine->memory + layout_scratch(layout, lane, level)))->sequence;
            uint64_t seen = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);
            if (seen & 1)
                VECTOR_PUSH(&wait->arena, wait, (struct awaited_firing){sequence, seen});
        }
    }
}

static bool await_firing(struct awaited_firing firing, uint64_t deadline)
{
    for (unsigned round = 0; __atomic_load_n(firing.sequence, __ATOMIC_ACQUIRE) == firing.seen; round++) {
        if (round < SPINS)
            spin_pause();
        else if (clock_now() < deadline)
            blocking_sleep(round < 2 * SPINS ? 20 * MICROSECOND : MILLISECOND);
        else
            return false;
    }
    return true;
}

bool await_firings(struct firing_wait *wait, const struct engines *engines, uint64_t patience)
{
    uint64_t deadline = clock_now() + patience;
    if (wait->count == 0) {
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        VECTOR_EACH(engine, engines)
            note_firings(wait, *engine);
    }
    while (wait->count && await_firing(wait->items[wait->count - 1], deadline))
        wait->count--;
    return wait->count == 0;
}

void firing_wait_free(struct firing_wait *wait)
{
    arena_free(&wait->arena);
}

void await_stores(const struct engines *engines)
{
    VECTOR_EACH(engine, engines)
        for (uint64_t end = clock_now() + LONGEST_STORE_DELAY; (*engine)->takes_plainly && clock_now() < end;)
            spin_pause();
}
