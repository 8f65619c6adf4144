#include "consume/spool.h"

#include "base/clock.h"
#include "base/thread.h"
#include "consume/packed_records.h"
#include "consume/quiescence.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPOOL_SIZE = 96 << 20, BLOCK_SIZE = 32 << 10, HIGHEST_PRIORITY = -20 };

/* A process's clock may be a little behind ours. */
#define CLOCK_MARGIN MILLISECOND

struct block {
    STAILQ_ENTRY(block) link;
    size_t size;
    uint8_t bytes[];
};

STAILQ_HEAD(blocks, block);

struct writer {
    struct lane *lane;
    struct rt_record last;
    uint64_t horizon;
    uint64_t awaited, settled; /* no firing is still writing before the second, or before the first after the wait */
    bool is_in_damage, is_stuck;
    struct recent_probes recent;
};

struct reader {
    struct blocks blocks;
    const uint8_t *next, *end; /* in the first of them */
    struct rt_record *record;
    bool has_record;
    struct recent_probes recent;
};

struct spool {
    const struct engines *engines;
    size_t count; /* of lanes */
    pthread_t thread;
    bool has_thread, is_stopped;

    /* The thread's */
    struct writer *writers;
    uint8_t *room; /* in which a block is put together */
    struct firing_wait wait;
    struct gap_queue found_gaps;
    uint64_t found_damage;

    struct {
        pthread_mutex_t lock;
        struct blocks *blocks; /* by lane */
        struct gap_queue gaps;
        uint64_t horizon, damage;
        size_t held; /* the bytes of all blocks; atomic */
    } shared;

    /* The main thread's */
    struct reader *readers;
    struct reader *current; /* it has the earliest records, up to `current_until` */
    uint64_t current_until, horizon;
};

static void add_damage(struct spool *spool, const struct writer *writer, uint64_t time)
{
    spool->found_damage++;
    gap_queue_add(&spool->found_gaps, (struct record_gap){writer->horizon, larger(time, writer->horizon), UINT64_MAX});
}

/* Packs records until the block is full. Returns false at one that is still being written. */
static bool pack_block(struct spool *spool, struct writer *writer, uint8_t **end)
{
    struct lane *lane = writer->lane;
    const struct layout *layout = &lane->engine->layout;
    const uint8_t *buffer = lane->engine->buffers + lane->index * layout->buffer_stride;
    uint64_t impossible = clock_now() + SECOND;
    uint64_t position = lane->tail;
    uint64_t offset = position % layout->buffer_size;
    struct rt_record last = writer->last;
    uint8_t *out = spool->room;
    while (position != lane->head && out < spool->room + BLOCK_SIZE) {
        const uint64_t *words = (const uint64_t *)(buffer + offset);
        union rt_label label = {.word = __atomic_load_n(words, __ATOMIC_ACQUIRE)};
        struct rt_record header = {label, words[1], {.word = words[2]}, words[3]};
        bool is_record = lane_is_label(layout, label, position) && label.size <= lane->head - position &&
                         header.timestamp < impossible;
        if (is_record) {
            out = pack_record(out, &writer->recent, &last, &header, words);
            last = header;
        } else if (position >= writer->settled) {
            break;
        } else if (!writer->is_in_damage) {
            add_damage(spool, writer, last.timestamp);
        }
        writer->is_in_damage = !is_record;
        uint64_t step = is_record ? label.size : sizeof label;
        position += step;
        offset += step;
        offset -= offset >= layout->buffer_size ? layout->buffer_size : 0;
    }
    writer->last = last;
    lane->tail = position;
    *end = out;
    return position == lane->head || out >= spool->room + BLOCK_SIZE;
}

static void add_block(struct spool *spool, const struct writer *writer, size_t size)
{
    struct block *block = memory_resize(NULL, sizeof *block + size, 1);
    block->size = size;
    memcpy(block->bytes, spool->room, size);
    __atomic_fetch_add(&spool->shared.held, sizeof *block + size, __ATOMIC_RELAXED);
    pthread_mutex_lock(&spool->shared.lock);
    STAILQ_INSERT_TAIL(&spool->shared.blocks[writer - spool->writers], block, link);
    pthread_mutex_unlock(&spool->shared.lock);
}

/* The lane that holds back the horizon may go on when the spool is full, or nothing would ever leave it. */
static bool has_room(const struct spool *spool, const struct writer *writer)
{
    size_t held = __atomic_load_n(&spool->shared.held, __ATOMIC_RELAXED);
    return held < SPOOL_SIZE - SPOOL_SIZE / 16 || (held < SPOOL_SIZE && writer->horizon <= spool->shared.horizon);
}

static void copy_lane(struct spool *spool, struct writer *writer, uint64_t now)
{
    struct lane *lane = writer->lane;
    uint64_t start = lane->tail;
    bool is_whole = true;
    while (is_whole && lane->tail != lane->head && has_room(spool, writer)) {
        uint8_t *end = NULL;
        is_whole = pack_block(spool, writer, &end);
        __atomic_store_n(&lane->shared->tail, lane->tail, __ATOMIC_RELEASE);
        if (end != spool->room)
            add_block(spool, writer, end - spool->room);
        writer->horizon = larger(writer->horizon, writer->last.timestamp);
    }
    writer->is_stuck = !is_whole && lane->tail == start;
    if (lane->tail == lane->head)
        writer->horizon = larger(writer->horizon, now);
}

static void read_head(struct spool *spool, struct writer *writer)
{
    struct lane *lane = writer->lane;
    lane->head = __atomic_load_n(&lane->shared->head, __ATOMIC_ACQUIRE);
    if ((lane->head | lane->tail) % sizeof(uint64_t) || lane->head - lane->tail > lane->engine->layout.buffer_size) {
        if (lane->head != lane->tail)
            add_damage(spool, writer, clock_now());
        lane->tail = lane->head;
        __atomic_store_n(&lane->shared->tail, lane->tail, __ATOMIC_RELEASE);
    }
    writer->settled = spool->is_stopped ? UINT64_MAX : writer->settled;
}

/* A record that stays unstamped after the firings under way have ended will never be stamped. */
static void settle(struct spool *spool)
{
    struct writer *end = spool->writers + spool->count;
    bool is_stuck = false;
    for (struct writer *writer = spool->writers; writer < end; writer++) {
        is_stuck |= writer->is_stuck;
        writer->awaited = spool->wait.count ? writer->awaited : writer->lane->head;
    }
    if (is_stuck && await_firings(&spool->wait, spool->engines, 0))
        for (struct writer *writer = spool->writers; writer < end; writer++)
            writer->settled = writer->awaited;
}

static void move_gaps(struct gap_queue *from, struct gap_queue *to)
{
    while (from->count)
        gap_queue_add(to, gap_queue_take(from));
}

/* Returns whether it has freed so much of a buffer that the next pass should not wait. */
static bool copy_lanes(struct spool *spool)
{
    struct writer *end = spool->writers + spool->count;
    uint64_t now = spool->is_stopped ? UINT64_MAX : clock_now() - CLOCK_MARGIN;
    for (struct writer *writer = spool->writers; writer < end; writer++)
        read_head(spool, writer);
    for (struct writer *writer = spool->writers; writer < end; writer++)
        lane_find_gaps(writer->lane, &spool->found_gaps);
    uint64_t horizon = UINT64_MAX;
    bool is_busy = false;
    for (struct writer *writer = spool->writers; writer < end; writer++) {
        uint64_t start = writer->lane->tail;
        copy_lane(spool, writer, now);
        horizon = smaller(horizon, writer->horizon);
        is_busy |= writer->lane->tail - start > writer->lane->engine->layout.buffer_size / 8;
    }
    settle(spool);
    pthread_mutex_lock(&spool->shared.lock);
    move_gaps(&spool->found_gaps, &spool->shared.gaps);
    spool->shared.horizon = horizon;
    spool->shared.damage += spool->found_damage;
    pthread_mutex_unlock(&spool->shared.lock);
    spool->found_damage = 0;
    return is_busy;
}

/* Only root gets the priority. */
static void *run_thread(void *context)
{
    struct spool *spool = context;
    setpriority(PRIO_PROCESS, gettid(), HIGHEST_PRIORITY);
    const struct timespec pause = clock_span(MILLISECOND);
    while (__atomic_load_n(&spool->has_thread, __ATOMIC_RELAXED))
        if (!copy_lanes(spool))
            nanosleep(&pause, NULL);
    return NULL;
}

static void end_thread(struct spool *spool)
{
    if (__atomic_exchange_n(&spool->has_thread, false, __ATOMIC_RELAXED))
        pthread_join(spool->thread, NULL);
}

struct error *spool_add_lanes(struct spool *spool, struct lanes *lanes)
{
    end_thread(spool);
    uint64_t largest = 0;
    for (size_t index = 0; index < lanes->count; index++) {
        uint64_t size = lanes->items[index].engine->layout.record_mask + 1;
        largest = larger(largest, size);
        if (index < spool->count)
            continue;
        spool->writers[index].lane = &lanes->items[index];
        lanes->items[index].shared->may_wait = true;
        spool->readers[index].record = memory_allocate(1, sizeof(struct rt_record) + size);
        STAILQ_INIT(&spool->readers[index].blocks);
        STAILQ_INIT(&spool->shared.blocks[index]);
    }
    spool->count = lanes->count;
    spool->room = memory_resize(spool->room, BLOCK_SIZE + PACKED_OVERHEAD + largest, 1);
    spool->has_thread = true;
    int failure = thread_start(&spool->thread, 0, run_thread, spool);
    if (!failure)
        return NULL;
    spool->has_thread = false;
    return error_system(failure, "cannot start a thread to read the buffers");
}

struct error *spool_start(const struct engines *engines, struct lanes *lanes, struct spool **out)
{
    struct spool *spool = *out = memory_allocate(1, sizeof *spool);
    *spool = (struct spool){engines, .shared.lock = PTHREAD_MUTEX_INITIALIZER};
    spool->writers = memory_allocate(lanes->capacity, sizeof *spool->writers);
    spool->readers = memory_allocate(lanes->capacity, sizeof *spool->readers);
    spool->shared.blocks = memory_allocate(lanes->capacity, sizeof *spool->shared.blocks);
    return spool_add_lanes(spool, lanes);
}

void spool_stop(struct spool *spool)
{
    end_thread(spool);
    spool->is_stopped = true;
}

static void free_block(struct spool *spool, struct blocks *blocks)
{
    struct block *block = STAILQ_FIRST(blocks);
    STAILQ_REMOVE_HEAD(blocks, link);
    __atomic_fetch_sub(&spool->shared.held, sizeof *block + block->size, __ATOMIC_RELAXED);
    free(block);
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    spool_stop(spool);
    for (size_t index = 0; index < spool->count; index++) {
        STAILQ_CONCAT(&spool->readers[index].blocks, &spool->shared.blocks[index]);
        while (!STAILQ_EMPTY(&spool->readers[index].blocks))
            free_block(spool, &spool->readers[index].blocks);
        free(spool->readers[index].record);
    }
    firing_wait_free(&spool->wait);
    free(spool->writers);
    free(spool->readers);
    free(spool->shared.blocks);
    free(spool->room);
    free(spool);
}

uint64_t spool_collect(struct spool *spool, struct gap_queue *gaps)
{
    if (spool->is_stopped)
        copy_lanes(spool);
    pthread_mutex_lock(&spool->shared.lock);
    for (size_t index = 0; index < spool->count; index++)
        STAILQ_CONCAT(&spool->readers[index].blocks, &spool->shared.blocks[index]);
    move_gaps(&spool->shared.gaps, gaps);
    spool->horizon = spool->shared.horizon;
    uint64_t damage = spool->shared.damage;
    spool->shared.damage = 0;
    pthread_mutex_unlock(&spool->shared.lock);
    spool->current = NULL;
    return damage;
}

uint64_t spool_horizon(const struct spool *spool)
{
    return spool->horizon;
}

static bool peek(struct spool *spool, struct reader *reader)
{
    if (reader->has_record)
        return true;
    if (reader->next == reader->end) {
        if (reader->next)
            free_block(spool, &reader->blocks);
        const struct block *block = STAILQ_FIRST(&reader->blocks);
        reader->next = block ? block->bytes : NULL;
        reader->end = block ? block->bytes + block->size : NULL;
        if (!block)
            return false;
    }
    reader->next = unpack_record(reader->next, &reader->recent, reader->record);
    return reader->has_record = true;
}

static void choose_reader(struct spool *spool)
{
    spool->current = NULL;
    spool->current_until = spool->horizon;
    for (struct reader *reader = spool->readers; reader < spool->readers + spool->count; reader++) {
        if (!peek(spool, reader) || reader->record->timestamp > spool->current_until)
            continue;
        bool is_first = !spool->current || reader->record->timestamp < spool->current->record->timestamp;
        const struct reader *second = is_first ? spool->current : reader;
        spool->current_until = second ? second->record->timestamp : spool->current_until;
        spool->current = is_first ? reader : spool->current;
    }
}

const struct rt_record *spool_next(struct spool *spool)
{
    if (!spool->current || !peek(spool, spool->current) || spool->current->record->timestamp > spool->current_until)
        choose_reader(spool);
    if (!spool->current)
        return NULL;
    spool->current->has_record = false;
    return spool->current->record;
}
