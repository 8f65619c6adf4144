#include "consume/lane.h"

#include "base/clock.h"

#include <string.h>

void gap_queue_add(struct gap_queue *queue, struct record_gap gap)
{
    if (queue->count == MOST_WAITING_GAPS) {
        const struct record_gap *latest = &queue->gaps[--queue->count];
        gap = (struct record_gap){smaller(gap.first, latest->first), larger(gap.last, latest->last),
                                  gap.threads | latest->threads};
    }
    size_t place = queue->count++;
    for (; place && queue->gaps[place - 1].first > gap.first; place--)
        queue->gaps[place] = queue->gaps[place - 1];
    queue->gaps[place] = gap;
}

struct record_gap gap_queue_take(struct gap_queue *queue)
{
    struct record_gap gap = queue->gaps[0];
    memmove(queue->gaps, queue->gaps + 1, --queue->count * sizeof gap);
    return gap;
}

/* A record that is dropped leaves its time and thread in the lane, the thread last. A firing that is dropped leaves
 * only a count, so it may be any thread's, at any time since the last look. */
void lane_find_gaps(struct lane *lane, struct gap_queue *queue)
{
    struct rt_lane *shared = lane->shared;
    uint64_t since = lane->looked_at;
    lane->looked_at = clock_now();
    if (__atomic_load_n(&shared->losing_threads, __ATOMIC_RELAXED)) {
        struct record_gap gap = {.threads = __atomic_exchange_n(&shared->losing_threads, 0, __ATOMIC_SEQ_CST)};
        gap.first = __atomic_exchange_n(&shared->first_loss, 0, __ATOMIC_SEQ_CST) ?: since;
        gap.last = smaller(__atomic_load_n(&shared->last_loss, __ATOMIC_SEQ_CST), clock_now() + MILLISECOND);
        gap.first = smaller(gap.first, gap.last);
        gap_queue_add(queue, gap);
    }
    uint64_t firings = __atomic_load_n(&shared->drops[RT_DROP_FIRING], __ATOMIC_RELAXED) +
                       __atomic_load_n(&shared->drops[RT_DROP_BARRED], __ATOMIC_RELAXED);
    if (firings != lane->lost_firings)
        gap_queue_add(queue, (struct record_gap){since, clock_now(), UINT64_MAX});
    lane->lost_firings = firings;
}
