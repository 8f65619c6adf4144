/* What an aggregating function has made of the values under one key. A zeroed `struct tally` is empty. */
#pragma once

#include "compile/storage.h"
#include "consume/event.h"

struct tally_bucket {
    uint32_t index;
    int64_t count;
};

struct tally {
    __int128 result; /* a sum, the least or the greatest; wide, since weeks of snapshots add up */
    unsigned __int128 squares;
    uint64_t count;
    struct tally_bucket *buckets; /* those that were ever added to, in rising order */
    uint32_t bucket_count, bucket_capacity;
};

void tally_add(struct tally *tally, const struct aggregate_delta *delta);
/* Leaves it empty. */
void tally_free(struct tally *tally);

/* The value of any function but a histogram, rounded towards zero. 0 if it is empty. */
int64_t tally_result(const struct tally *tally, enum aggregating_function function);
/* The count in one bucket of a histogram. */
int64_t tally_bucket(const struct tally *tally, uint32_t index);

bool aggregation_is_histogram(const struct aggregation *aggregation);

/* The inverse of probe/buckets.h. */
uint32_t histogram_bucket_of(const struct aggregation *aggregation, int64_t value);
/* The value that labels a bucket: for lquantize its lowest, or 1 below the range; otherwise its nearest to zero. */
__int128 histogram_bucket_value(const struct aggregation *aggregation, uint32_t index);
