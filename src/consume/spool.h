/* A thread that does nothing but empty the lanes' buffers, for a run whose records come faster than they can be
 * decoded. It packs them into a bounded amount of the tracer's memory. When that is full the buffers fill, and then a
 * firing in a process waits a while before it drops its record: see probe/process/ring.c.
 *
 * It never waits for a firing, since with more threads than CPUs one is always preempted. It takes the records that
 * are stamped, up to the first that is not. So a record can come after later ones of other threads, but never after one
 * that its thread, or anything that waited for it, made later. */
#pragma once

#include "consume/lane.h"

struct spool;

/* Until spool_stop(), the tails, heads and gaps of the lanes are the spool's. */
MUST_CHECK struct error *spool_start(const struct engines *engines, struct lanes *lanes, struct spool **out);
/* For those that have been added to the list, within its capacity. */
MUST_CHECK struct error *spool_add_lanes(struct spool *spool, struct lanes *lanes);
/* Ends the thread. Call it when the firings have ended: spool_collect() then empties the buffers by itself. */
void spool_stop(struct spool *spool);
void spool_destroy(struct spool *spool);

/* Takes over what has been copied since the last call. Returns how many damaged parts of buffers were passed over. */
uint64_t spool_collect(struct spool *spool, struct gap_queue *gaps);
/* All that was collected up to this time can be delivered. UINT64_MAX once nothing more can come. */
uint64_t spool_horizon(const struct spool *spool);
/* The next record up to the horizon, good until the next call; or NULL. */
const struct rt_record *spool_next(struct spool *spool);
