#include "consume/record_batch.h"

#include "base/clock.h"
#include "base/order.h"

#include <stdlib.h>
#include <string.h>

struct extent {
    uint64_t offset, size; /* both 0 for damage */
};

/* Uses the size that was checked, since a traced process may have changed the record's own by now. */
static void add(struct batch *batch, const void *bytes, uint32_t size)
{
    if (batch->count == batch->capacity) {
        batch->capacity = larger(2 * batch->capacity, 64);
        batch->entries = memory_resize(batch->entries, batch->capacity, sizeof *batch->entries);
    }
    uint64_t offset = batch->bytes.length;
    text_append(&batch->bytes, bytes, size);
    struct rt_record *record = (struct rt_record *)(batch->bytes.bytes + offset);
    record->label.size = size;
    batch->entries[batch->count++] = (struct batch_entry){record->timestamp, offset};
}

/* Nothing tells whose records were there, or how many. They came after the one that the lane gave last, if it has given
 * any in this round. */
static void add_damage(struct batch *batch, const struct lane *lane, size_t first_entry, struct gap_queue *gaps)
{
    uint64_t time = batch->count > first_entry ? batch->entries[batch->count - 1].timestamp + 1 : lane->looked_at;
    time = smaller(time, clock_now());
    gap_queue_add(gaps, (struct record_gap){time, time, UINT64_MAX});
    batch->damaged++;
}

/* Damage is crossed a word at a time, so that it costs none of the records beyond it. */
void batch_copy(struct batch *batch, const struct lane *lane, struct gap_queue *gaps)
{
    const struct layout *layout = &lane->engine->layout;
    const uint8_t *buffer = lane->engine->buffers + lane->index * layout->buffer_stride;
    size_t first_entry = batch->count;
    uint64_t from = lane->tail;
    uint64_t to = lane->head;
    if (from != to && ((from | to) % sizeof(uint64_t) || to - from > layout->buffer_size)) {
        add_damage(batch, lane, first_entry, gaps);
        return;
    }
    uint64_t offset = from % layout->buffer_size;
    for (bool is_in_damage = false; from != to;) {
        union rt_label label = {.word = *(const volatile uint64_t *)(buffer + offset)};
        bool is_record = lane_is_label(layout, label, from) && label.size <= to - from;
        if (is_record)
            add(batch, buffer + offset, label.size);
        else if (!is_in_damage)
            add_damage(batch, lane, first_entry, gaps);
        is_in_damage = !is_record;
        uint64_t step = is_record ? label.size : sizeof label;
        from += step;
        offset += step;
        offset -= offset >= layout->buffer_size ? layout->buffer_size : 0;
    }
}

void batch_copy_ring(struct batch *batch, const struct lane *lane, struct gap_queue *gaps)
{
    const struct layout *layout = &lane->engine->layout;
    if (lane->tail == lane->head)
        return;
    SCOPED(memory_release) uint8_t *copy = memory_resize(NULL, layout->buffer_stride, 1);
    memcpy(copy, lane->engine->buffers + lane->index * layout->buffer_stride, layout->buffer_stride);
    uint64_t head = larger(__atomic_load_n(&lane->shared->head, __ATOMIC_ACQUIRE), lane->head);
    uint64_t oldest = larger(lane->tail, head - smaller(head, layout->buffer_size));

    /* Back from the newest by the trailers, to the oldest that is whole. */
    SCOPED(arena_free) struct arena arena = {0};
    struct {
        VECTOR_OF(struct extent);
    } found = {0};
    bool is_in_damage = false;
    for (uint64_t position = lane->head; position > oldest && position - oldest >= sizeof(union rt_label);) {
        union rt_label label;
        position -= sizeof label;
        memcpy(&label, copy + position % layout->buffer_size, sizeof label);
        bool is_record = lane_is_label(layout, label, position - label.size);
        if (!is_record && !is_in_damage)
            VECTOR_PUSH(&arena, &found, (struct extent){0});
        is_in_damage = !is_record;
        if (!is_record)
            continue;
        if (label.size > position - oldest)
            break;
        position -= label.size;
        VECTOR_PUSH(&arena, &found, (struct extent){position % layout->buffer_size, label.size});
    }
    size_t first_entry = batch->count;
    for (size_t index = found.count; index-- > 0;) {
        if (found.items[index].size)
            add(batch, copy + found.items[index].offset, found.items[index].size);
        else
            add_damage(batch, lane, first_entry, gaps);
    }
}

static int compare_entries(const void *first, const void *second)
{
    const struct batch_entry *mine = first;
    const struct batch_entry *theirs = second;
    return compare_numbers(mine->timestamp, theirs->timestamp) ?: compare_numbers(mine->offset, theirs->offset);
}

void batch_sort(struct batch *batch)
{
    size_t sorted = 1;
    while (sorted < batch->count && batch->entries[sorted - 1].timestamp <= batch->entries[sorted].timestamp)
        sorted++;
    if (sorted < batch->count)
        qsort(batch->entries, batch->count, sizeof *batch->entries, compare_entries);
}

/* Few records remain: those of the last few microseconds. */
void batch_discard(struct batch *batch, size_t count)
{
    struct batch rest = {0};
    for (size_t index = count; index < batch->count; index++)
        add(&rest, batch_record(batch, index), batch_record(batch, index)->label.size);
    batch->count = 0;
    text_truncate(&batch->bytes, 0);
    for (size_t index = 0; index < rest.count; index++)
        add(batch, batch_record(&rest, index), batch_record(&rest, index)->label.size);
    batch_free(&rest);
}

void batch_free(struct batch *batch)
{
    text_free(&batch->bytes);
    free(batch->entries);
    *batch = (struct batch){0};
}
