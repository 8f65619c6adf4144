#include "consume/consumer.h"

#include "base/clock.h"
#include "consume/aggregation_snapshot.h"
#include "consume/quiescence.h"
#include "consume/record_batch.h"
#include "consume/spool.h"

#include <stdlib.h>

#define PATIENCE (100 * MILLISECOND)
#define LAST_PATIENCE (2 * SECOND)

enum { FULL_LOAD = 256, SPOOLED_PER_ROUND = 1 << 16 };

struct consumer {
    const struct plan *plan;
    const struct engines *engines;
    struct consumer_sink sink;
    struct arena arena;
    struct lanes lanes;
    size_t engine_count; /* whose lanes those are */
    struct batch batch;
    struct spool *spool; /* or NULL */
    struct gap_queue gaps;
    struct {
        VECTOR_OF(struct performed_action);
    } actions;
    struct value *values; /* room for those of the largest record */
    size_t value_room;

    /* A drain waits twice, and one that is held up goes on where it was. */
    struct firing_wait drain_wait, switch_wait;
    uint64_t horizon; /* of the drain that is under way; or 0 */
    bool has_heads;

    unsigned generation;
    bool is_switching; /* the other generation has yet to be emptied */
    bool is_fresh;     /* there has been a snapshot in this round */
    bool is_last, is_held_up;
};

/* Engines that come later have as many lanes as one of the first, so the list need never move. */
static void add_lanes(struct consumer *consumer)
{
    for (; consumer->engine_count < consumer->engines->count; consumer->engine_count++) {
        const struct engine *engine = consumer->engines->items[consumer->engine_count];
        for (uint32_t index = 0; index < engine->layout.lane_count; index++) {
            struct rt_lane *shared = (struct rt_lane *)(engine->memory + layout_lane(&engine->layout, index));
            VECTOR_PUSH(&consumer->arena, &consumer->lanes,
                        (struct lane){engine, index, shared, .looked_at = clock_now()});
        }
    }
}

struct consumer *consumer_create(const struct plan *plan, const struct engines *engines, struct consumer_sink sink)
{
    struct consumer *consumer = memory_allocate(1, sizeof *consumer);
    *consumer = (struct consumer){.plan = plan, .engines = engines, .sink = sink};
    VECTOR_EACH(engine, engines)
        consumer->lanes.capacity = larger(consumer->lanes.capacity, MOST_ENGINES * (*engine)->layout.lane_count);
    consumer->lanes.items = ARENA_ARRAY(&consumer->arena, struct lane, consumer->lanes.capacity);
    add_lanes(consumer);
    VECTOR_EACH(action, &plan->compilation->program->actions)
        consumer->value_room += (*action)->fields.count;
    consumer->values = ARENA_ARRAY(&consumer->arena, struct value, consumer->value_room);
    return consumer;
}

void consumer_destroy(struct consumer *consumer)
{
    if (!consumer)
        return;
    spool_destroy(consumer->spool);
    batch_free(&consumer->batch);
    firing_wait_free(&consumer->drain_wait);
    firing_wait_free(&consumer->switch_wait);
    arena_free(&consumer->arena);
    free(consumer);
}

struct error *consumer_start_spool(struct consumer *consumer)
{
    return spool_start(consumer->engines, &consumer->lanes, &consumer->spool);
}

/* After the last wait, what has not ended is given up. */
static bool await(struct consumer *consumer, struct firing_wait *wait)
{
    wait->count = consumer->is_last ? 0 : wait->count;
    uint64_t patience = consumer->is_last ? LAST_PATIENCE : wait->count ? 0 : PATIENCE;
    consumer->is_held_up = !await_firings(wait, consumer->engines, patience) && !consumer->is_last;
    return !consumer->is_held_up;
}

bool consumer_is_held_up(const struct consumer *consumer)
{
    return consumer->is_held_up;
}

static bool finish_switch(struct consumer *consumer)
{
    if (!await(consumer, &consumer->switch_wait))
        return false;
    struct snapshot_sink sink = {consumer->sink.aggregate, consumer->sink.context};
    VECTOR_EACH(engine, consumer->engines)
        consumer->batch.damaged +=
            snapshot_generation(*engine, consumer->plan->compilation, !consumer->generation, sink);
    consumer->is_switching = false;
    return true;
}

void consumer_snapshot(struct consumer *consumer, bool is_last)
{
    consumer->is_last = is_last;
    VECTOR_EACH(engine, consumer->engines)
        snapshot_counters(*engine, consumer->plan,
                          (struct snapshot_sink){consumer->sink.aggregate, consumer->sink.context});
    if (consumer->plan->compilation->program->aggregations.count == 0 ||
        (consumer->is_switching && !finish_switch(consumer)))
        return;
    consumer->generation = !consumer->generation;
    consumer->is_switching = true;
    VECTOR_EACH(engine, consumer->engines)
        __atomic_store_n(&(*engine)->control->generation, consumer->generation, __ATOMIC_SEQ_CST);
    await_stores(consumer->engines);
    finish_switch(consumer);
}

bool consumer_snapshot_is_due(const struct consumer *consumer)
{
    VECTOR_EACH(engine, consumer->engines)
        if (snapshot_is_due(*engine, consumer->generation))
            return true;
    return false;
}

/* False if the bytes are not a list of this program's actions. */
static bool decode_actions(struct consumer *consumer, struct cursor *body)
{
    const struct actions *actions = &consumer->plan->compilation->program->actions;
    size_t used = 0;
    consumer->actions.count = 0;
    while (body->left) {
        uint64_t index = cursor_integer(body, sizeof index);
        if (index >= actions->count || used + actions->items[index]->fields.count > consumer->value_room)
            return false;
        const struct action *action = actions->items[index];
        VECTOR_PUSH(&consumer->arena, &consumer->actions, (struct performed_action){action, &consumer->values[used]});
        VECTOR_EACH(field, &action->fields)
            consumer->values[used++] = value_read(field, body);
        if (action->aggregations.count && !consumer->is_fresh) {
            consumer_snapshot(consumer, consumer->is_last);
            consumer->is_fresh = true;
        }
    }
    return !body->failed;
}

static void tell_gap(const struct consumer *consumer, struct record_gap gap)
{
    if (consumer->sink.gap)
        consumer->sink.gap(consumer->sink.context, &gap);
}

/* For a record whose turn has come, and that cannot be decoded. */
static void pass_over(struct consumer *consumer, const struct rt_record *record)
{
    uint64_t time = smaller(record->timestamp, clock_now());
    consumer->batch.damaged++;
    tell_gap(consumer, (struct record_gap){time, time, UINT64_MAX});
}

static struct error *deliver(struct consumer *consumer, const struct rt_record *record, unsigned cpu, bool is_nested);

static struct error *deliver_speculation(struct consumer *consumer, const struct rt_record *commit, struct cursor body,
                                         unsigned cpu)
{
    while (body.left) {
        const struct rt_record *record = cursor_take(&body, sizeof *record);
        if (!record || record->label.size % sizeof(uint64_t) ||
            !cursor_take(&body, record->label.size - sizeof *record)) {
            pass_over(consumer, commit);
            break;
        }
        TRY(deliver(consumer, record, cpu, true));
    }
    return NULL;
}

static struct error *deliver(struct consumer *consumer, const struct rt_record *record, unsigned cpu, bool is_nested)
{
    const struct plan *plan = consumer->plan;
    size_t index = record->origin.probe;
    const struct probe *probe = index < plan->probes.count ? plan->probes.items[index]->probe : NULL;
    struct cursor body = cursor_over(record + 1, record->label.size - sizeof *record);
    if (probe && record->label.kind == RT_RECORD_FIRING && decode_actions(consumer, &body)) {
        const struct firing firing = {probe,
                                      record->timestamp,
                                      cpu,
                                      (pid_t)record->origin.thread,
                                      record->stack_pointer,
                                      consumer->actions.items,
                                      consumer->actions.count};
        return consumer->sink.firing(consumer->sink.context, &firing);
    }
    if (record->label.kind == RT_RECORD_COMMIT && !is_nested)
        return deliver_speculation(consumer, record, body, cpu);
    const struct rt_fault_report *report = cursor_take(&body, sizeof *report);
    if (probe && record->label.kind == RT_RECORD_FAULT && report && report->place < plan->compilation->places.count)
        return consumer->sink.fault(
            consumer->sink.context,
            &(struct fault){probe, record->timestamp, cpu, report->fault, report->value, report->place});
    pass_over(consumer, record);
    return NULL;
}

static void deliver_gaps(struct consumer *consumer, uint64_t time)
{
    while (gap_queue_has_one_by(&consumer->gaps, time))
        tell_gap(consumer, gap_queue_take(&consumer->gaps));
}

static struct error *deliver_in_turn(struct consumer *consumer, const struct rt_record *record)
{
    deliver_gaps(consumer, record->timestamp);
    return deliver(consumer, record, record->origin.cpu, false);
}

/* Returns whether any lane has something new. */
static bool read_heads(struct consumer *consumer)
{
    bool any = false;
    VECTOR_EACH(lane, &consumer->lanes) {
        lane->head = __atomic_load_n(&lane->shared->head, __ATOMIC_ACQUIRE);
        any |= lane->head != lane->tail;
    }
    return any;
}

static unsigned copy_lanes(struct consumer *consumer)
{
    uint64_t load = 0;
    VECTOR_EACH(lane, &consumer->lanes) {
        const struct layout *layout = &lane->engine->layout;
        load = larger(load, smaller(lane->head - lane->tail, layout->buffer_size) * FULL_LOAD / layout->buffer_size);
        (layout->buffer_policy == BUFFER_RING ? batch_copy_ring : batch_copy)(&consumer->batch, lane, &consumer->gaps);
        lane->tail = lane->head;
        __atomic_store_n(&lane->shared->tail, lane->tail, __ATOMIC_RELEASE);
        lane_find_gaps(lane, &consumer->gaps);
    }
    return load;
}

/* Returns whether all records up to the horizon lie whole before the heads. */
static bool await_records(struct consumer *consumer)
{
    if (!consumer->horizon || consumer->is_last) {
        uint64_t now = clock_now();
        if (!consumer->is_last && !read_heads(consumer) && consumer->batch.count == 0)
            return false;
        consumer->horizon = consumer->is_last ? UINT64_MAX : now;
        consumer->has_heads = false;
    }
    if (!consumer->has_heads) {
        if (!await(consumer, &consumer->drain_wait))
            return false;
        /* The heads now cover all up to the horizon, and perhaps later records that are still being written. */
        read_heads(consumer);
        consumer->has_heads = true;
    }
    return await(consumer, &consumer->drain_wait);
}

/* A round is short, so that the tracer's other duties do not wait for a long spool. */
static struct error *drain_spool(struct consumer *consumer, unsigned *load)
{
    consumer->batch.damaged += spool_collect(consumer->spool, &consumer->gaps);
    for (unsigned count = 0; count < SPOOLED_PER_ROUND; count++) {
        const struct rt_record *record = spool_next(consumer->spool);
        if (!record) {
            deliver_gaps(consumer, spool_horizon(consumer->spool));
            *load = 0;
            return NULL;
        }
        TRY(deliver_in_turn(consumer, record));
    }
    *load = FULL_LOAD;
    return NULL;
}

static struct error *drain_all_of_spool(struct consumer *consumer)
{
    unsigned load = 0;
    await(consumer, &consumer->drain_wait);
    spool_stop(consumer->spool);
    do
        TRY(drain_spool(consumer, &load));
    while (load || spool_horizon(consumer->spool) != UINT64_MAX);
    return NULL;
}

struct error *consumer_drain(struct consumer *consumer, bool is_last, unsigned *load)
{
    struct batch *batch = &consumer->batch;
    consumer->is_last = is_last;
    consumer->is_fresh = consumer->is_held_up = false;
    *load = 0;
    size_t known = consumer->lanes.count;
    add_lanes(consumer);
    if (consumer->spool && known != consumer->lanes.count)
        TRY(spool_add_lanes(consumer->spool, &consumer->lanes));
    if (consumer->spool)
        return is_last ? drain_all_of_spool(consumer) : drain_spool(consumer, load);
    if (!await_records(consumer))
        return NULL;
    uint64_t horizon = consumer->horizon;
    consumer->horizon = 0;
    *load = copy_lanes(consumer);
    batch_sort(batch);

    struct error *error = NULL;
    size_t done = 0;
    uint64_t impossible = clock_now() + SECOND; /* a time from a damaged record must not hold memory for ever */
    for (; !error && done < batch->count && batch->entries[done].timestamp <= horizon; done++)
        error = deliver_in_turn(consumer, batch_record(batch, done));
    deliver_gaps(consumer, error ? 0 : horizon);
    for (; batch->count > done && batch->entries[batch->count - 1].timestamp > impossible; batch->count--)
        pass_over(consumer, batch_record(batch, batch->count - 1));
    batch_discard(batch, done);
    return error;
}

uint64_t consumer_take_drops(struct consumer *consumer, size_t index, enum rt_drop kind)
{
    struct lane *lane = &consumer->lanes.items[index];
    uint64_t known = lane->drops[kind];
    lane->drops[kind] = __atomic_load_n(&lane->shared->drops[kind], __ATOMIC_RELAXED);
    return lane->drops[kind] - known;
}

size_t consumer_lane_count(const struct consumer *consumer)
{
    return consumer->lanes.count;
}

unsigned consumer_lane_cpu(const struct consumer *consumer, size_t lane)
{
    return (unsigned)consumer->lanes.items[lane].shared->dropping_cpu;
}

uint64_t consumer_time_waited(const struct consumer *consumer)
{
    uint64_t time = 0;
    VECTOR_EACH(lane, &consumer->lanes)
        time += consumer->spool ? lane->shared->waited : 0;
    return time;
}

uint64_t consumer_take_damage(struct consumer *consumer)
{
    uint64_t damaged = consumer->batch.damaged;
    consumer->batch.damaged = 0;
    return damaged;
}
