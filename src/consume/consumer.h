/* Reads the engines' memory, and delivers events in time order.
 *
 * A record's time is taken some while before the record appears, and lanes fill independently. So each round notes
 * the time and then waits for the firings under way: after that, everything up to that time has been written, and is
 * delivered. Later records are held for the next round. */
#pragma once

#include "consume/event.h"
#include "engine/engine.h"

/* A clause ended early. */
struct fault {
    const struct probe *probe;
    uint64_t timestamp;
    unsigned cpu;
    enum rt_fault kind;
    uint64_t value;
    uint32_t place; /* in the compilation's places */
};

struct consumer_sink {
    struct error *(*firing)(void *context, const struct firing *firing);
    struct error *(*fault)(void *context, const struct fault *fault);
    void (*aggregate)(void *context, const struct aggregate_delta *delta);
    void *context;
    void (*gap)(void *context, const struct record_gap *gap); /* or NULL */
};

struct consumer;

struct consumer *consumer_create(const struct plan *plan, const struct engines *engines, struct consumer_sink sink);
void consumer_destroy(struct consumer *consumer);

/* From now on a thread empties the buffers, and a round decodes what that has copied: see consume/spool.h. Only for
 * the switch policy. */
MUST_CHECK struct error *consumer_start_spool(struct consumer *consumer);

/* One round. The aggregations are brought up to date before the first action that needs them, and not again in the
 * round, so printa() and clear() in one firing see the same values. With `is_last`, nothing is held back.
 * `*load` is how full the fullest buffer was, in 256ths. Fails only if the sink does. */
MUST_CHECK struct error *consumer_drain(struct consumer *consumer, bool is_last, unsigned *load);

/* Brings the aggregations up to date. */
void consumer_snapshot(struct consumer *consumer, bool is_last);
bool consumer_snapshot_is_due(const struct consumer *consumer);
/* Whether the latest round or snapshot was put off, because a firing took too long to end. */
bool consumer_is_held_up(const struct consumer *consumer);

/* How many drops of one kind a lane has had since the last call. Lanes are numbered through all the engines. */
uint64_t consumer_take_drops(struct consumer *consumer, size_t index, enum rt_drop kind);
size_t consumer_lane_count(const struct consumer *consumer);
unsigned consumer_lane_cpu(const struct consumer *consumer, size_t lane);
/* For how long firings have waited for room in the buffers, in all. */
uint64_t consumer_time_waited(const struct consumer *consumer);
/* How many times, since the last call, memory that a process shares was found corrupt. */
uint64_t consumer_take_damage(struct consumer *consumer);
