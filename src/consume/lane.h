/* The tracer's view of one lane, and the gaps that lost records leave. The tracer keeps its own copy of all that it
 * relies on, since a traced process can write to a lane. */
#pragma once

#include "consume/event.h"
#include "engine/engine.h"

struct lane {
    const struct engine *engine;
    uint32_t index;
    struct rt_lane *shared;
    uint64_t tail, head;
    uint64_t drops[RT_DROP_KINDS]; /* as told so far */

    /* As of the last look for a gap */
    uint64_t looked_at, lost_firings;
};

struct lanes {
    VECTOR_OF(struct lane);
};

/* Gaps that wait for their turn among the records, the earliest first. A zeroed one is empty. */
enum { MOST_WAITING_GAPS = 256 };
struct gap_queue {
    struct record_gap gaps[MOST_WAITING_GAPS];
    size_t count;
};

/* When the queue is full, the latest gaps become one. */
void gap_queue_add(struct gap_queue *queue, struct record_gap gap);
struct record_gap gap_queue_take(struct gap_queue *queue);

static inline bool gap_queue_has_one_by(const struct gap_queue *queue, uint64_t time)
{
    return queue->count && queue->gaps[0].first <= time;
}

/* Adds what the lane has lost since the last call. */
void lane_find_gaps(struct lane *lane, struct gap_queue *queue);

/* Whether the word at a position of the buffer starts a record that has been written whole. */
static inline bool lane_is_label(const struct layout *layout, union rt_label label, uint64_t position)
{
    return label.stamp == rt_stamp(position) && label.size >= sizeof(struct rt_record) &&
           label.size % sizeof(uint64_t) == 0 && label.size <= layout->record_mask;
}
