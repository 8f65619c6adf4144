#include "consume/tally.h"

#include "probe/buckets.h"

#include <stdlib.h>

bool aggregation_is_histogram(const struct aggregation *aggregation)
{
    return aggregation->function == AGGREGATE_QUANTIZE || aggregation->function == AGGREGATE_LQUANTIZE ||
           aggregation->function == AGGREGATE_LLQUANTIZE;
}

uint32_t histogram_bucket_of(const struct aggregation *aggregation, int64_t value)
{
    const int64_t *given = aggregation->parameters;
    if (aggregation->function == AGGREGATE_LQUANTIZE)
        return lquantize_bucket(value, given[0], given[1], given[2]);
    if (aggregation->function == AGGREGATE_LLQUANTIZE)
        return llquantize_bucket(value, given[0], given[1], given[2], given[3]);
    return quantize_bucket(value);
}

/* Where the bucket starts that has `between` others between itself and the middle one. */
static uint64_t llquantize_start(const int64_t *given, uint64_t between)
{
    uint64_t bottom = 1;
    for (int64_t magnitude = 0; magnitude <= given[2]; magnitude++) {
        uint64_t top = bottom * given[0];
        uint64_t width = llquantize_width(top, given[3]);
        uint64_t buckets = magnitude < given[1] ? 0 : (top - 1) / width - bottom / width + 1;
        if (between < buckets)
            return larger(bottom, (bottom / width + between) * width);
        between -= buckets;
        bottom = top;
    }
    return bottom;
}

__int128 histogram_bucket_value(const struct aggregation *aggregation, uint32_t index)
{
    const int64_t *given = aggregation->parameters;
    if (aggregation->function == AGGREGATE_LQUANTIZE)
        return given[0] + (index ? (__int128)(index - 1) * given[2] : -1);
    uint32_t middle = histogram_bucket_of(aggregation, 0);
    if (index == middle)
        return 0;
    uint32_t between = (index < middle ? middle - index : index - middle) - 1;
    __int128 size =
        aggregation->function == AGGREGATE_QUANTIZE ? UINT64_C(1) << between : llquantize_start(given, between);
    return index < middle ? -size : size;
}

/* Where the bucket is, or would go. */
static uint32_t find_bucket(const struct tally *tally, uint32_t index)
{
    uint32_t low = 0;
    for (uint32_t high = tally->bucket_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (tally->buckets[middle].index < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t tally_bucket(const struct tally *tally, uint32_t index)
{
    uint32_t at = find_bucket(tally, index);
    return at < tally->bucket_count && tally->buckets[at].index == index ? tally->buckets[at].count : 0;
}

static void add_to_bucket(struct tally *tally, uint32_t index, uint64_t increment)
{
    uint32_t at = find_bucket(tally, index);
    if (at == tally->bucket_count || tally->buckets[at].index != index) {
        if (tally->bucket_count == tally->bucket_capacity) {
            tally->bucket_capacity = larger(2 * (uint64_t)tally->bucket_capacity, 4);
            tally->buckets = memory_resize(tally->buckets, tally->bucket_capacity, sizeof *tally->buckets);
        }
        memmove(&tally->buckets[at + 1], &tally->buckets[at], (tally->bucket_count++ - at) * sizeof *tally->buckets);
        tally->buckets[at] = (struct tally_bucket){.index = index};
    }
    tally->buckets[at].count = (int64_t)((uint64_t)tally->buckets[at].count + increment);
}

void tally_add(struct tally *tally, const struct aggregate_delta *delta)
{
    int64_t value = (int64_t)delta->words[1];
    switch (delta->aggregation->function) {
    case AGGREGATE_COUNT:
        break;
    case AGGREGATE_STDDEV:
        tally->squares += (unsigned __int128)delta->words[3] << 64 | delta->words[2];
        tally->result += value;
        break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
        tally->result += value;
        break;
    case AGGREGATE_MIN:
        if (!tally->count || value < tally->result)
            tally->result = value;
        break;
    case AGGREGATE_MAX:
        if (!tally->count || value > tally->result)
            tally->result = value;
        break;
    case AGGREGATE_QUANTIZE:
    case AGGREGATE_LQUANTIZE:
    case AGGREGATE_LLQUANTIZE:
        tally->result += delta->aggregation->sums_values ? value : 0;
        add_to_bucket(tally, delta->bucket, delta->words[delta->aggregation->sums_values ? 0 : 1]);
        break;
    }
    tally->count += delta->words[0];
}

void tally_free(struct tally *tally)
{
    free(tally->buckets);
    *tally = (struct tally){0};
}

static uint64_t square_root(unsigned __int128 square)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1)
        if ((unsigned __int128)(root | bit) * (root | bit) <= square)
            root |= bit;
    return root;
}

/* With the mean written as whole + rest/count, the squares of the distances from `whole` add up to `spread`, and the
 * variance is spread/count - (rest/count)^2. No step rounds until the last, and `spread` is right even where the sum
 * of the squares has wrapped. */
static uint64_t standard_deviation(const struct tally *tally)
{
    unsigned __int128 sum = tally->result < 0 ? -tally->result : tally->result;
    unsigned __int128 whole = sum / tally->count;
    unsigned __int128 rest = sum % tally->count;
    unsigned __int128 spread = tally->squares - whole * (sum + rest);
    bool borrows = spread % tally->count * tally->count < rest * rest;
    return square_root(spread / tally->count - borrows);
}

int64_t tally_result(const struct tally *tally, enum aggregating_function function)
{
    if (!tally->count || function == AGGREGATE_COUNT)
        return (int64_t)tally->count;
    if (function == AGGREGATE_AVG)
        return (int64_t)(tally->result / tally->count);
    if (function == AGGREGATE_STDDEV)
        return (int64_t)standard_deviation(tally);
    return (int64_t)tally->result;
}
