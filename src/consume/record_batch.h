/* Records that have been copied out of the lanes' buffers, and wait to be put in order and decoded. */
#pragma once

#include "base/text.h"
#include "consume/lane.h"

struct batch_entry {
    uint64_t timestamp;
    uint64_t offset; /* in the batch's bytes; also the order of arrival */
};

struct batch {
    struct text bytes;
    struct batch_entry *entries;
    size_t count, capacity;
    uint64_t damaged; /* how many times a buffer held something that was no record */
};

/* Copies a lane's records from its tail to its head. Their writers must all have finished. Damage leaves a gap. */
void batch_copy(struct batch *batch, const struct lane *lane, struct gap_queue *gaps);
/* The same for the ring policy, where writers may go on meanwhile: copies the newest whole records. */
void batch_copy_ring(struct batch *batch, const struct lane *lane, struct gap_queue *gaps);

void batch_sort(struct batch *batch);
/* Forgets the first `count` entries. */
void batch_discard(struct batch *batch, size_t count);
void batch_free(struct batch *batch);

static inline const struct rt_record *batch_record(const struct batch *batch, size_t index)
{
    return (const struct rt_record *)(batch->bytes.bytes + batch->entries[index].offset);
}
