#include "tools/guard/preload/sampling.h"

#include "tools/guard/preload/stacks/stacks.h"

THREAD_LOCAL int64_t sampling_countdown;
static THREAD_LOCAL int64_t countdown_after_loading;
static THREAD_LOCAL uint64_t random_state;
static THREAD_LOCAL bool is_loading;

void sampling_expect_loader(void)
{
    if (!is_loading)
        countdown_after_loading = sampling_countdown;
    is_loading = true;
    sampling_countdown = 0;
}

/* The gaps are random, so that no rhythm in the program can hide a block, and each run looks at different ones. */
static int64_t draw_gap(void)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)(1 + (random_state >> 16) % (2 * settings[GUARD_SAMPLE] - 1));
}

bool sampling_is_loading(void)
{
    return is_loading;
}

bool sampling_takes(bool is_loader)
{
    if (is_loading)
        sampling_countdown = countdown_after_loading - 1;
    is_loading = is_loader;
    if (!random_state) { /* a thread's first block is no likelier than any other */
        static uint64_t threads;
        uint64_t number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
        random_state = stack_mix(settings[GUARD_SEED] + number, (uint64_t)&random_state) | 1;
        sampling_countdown = draw_gap() - 1;
    }
    bool is_due = sampling_countdown <= 0;
    if (is_due)
        sampling_countdown = draw_gap();
    if (is_loading) {
        countdown_after_loading = sampling_countdown;
        sampling_countdown = 0;
    }
    return is_due;
}
