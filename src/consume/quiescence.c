#include "consume/quiescence.h"

#include "base/clock.h"
#include "machine/ordering.h"

enum { SPINS = 200 };

static bool await_firing(const uint64_t *sequence, uint64_t deadline)
{
    uint64_t seen = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);
    for (unsigned round = 0; seen & 1 && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen; round++) {
        if (round < SPINS) {
            spin_pause();
        } else if (clock_now() < deadline) {
            struct timespec moment = clock_span(round < 2 * SPINS ? 20 * MICROSECOND : MILLISECOND);
            nanosleep(&moment, NULL);
        } else {
            return false;
        }
    }
    return true;
}

bool await_firings(const struct engines *engines, uint64_t patience)
{
    uint64_t deadline = clock_now() + patience;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    VECTOR_EACH(engine, engines) {
        const struct layout *layout = &(*engine)->layout;
        for (uint64_t lane = 0; lane < layout->lane_count; lane++)
            for (uint64_t level = 0; level < layout->levels; level++)
                if (!await_firing(
                        &((struct rt_scratch *)((*engine)->memory + layout_scratch(layout, lane, level)))->sequence,
                        deadline))
                    return false;
    }
    return true;
}
