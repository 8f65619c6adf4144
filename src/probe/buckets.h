/* Which bucket of a histogram a value falls in. Indexes start at 0 and rise with the value.
 *
 * This is compiled both to BPF and natively. The verifier follows both ways of every branch, so loops here have a
 * constant bound and compute with bits where a branch would be natural. */
#pragma once

#include <stdint.h>

enum { QUANTIZE_ZERO_BUCKET = 63, QUANTIZE_BUCKETS = 2 * QUANTIZE_ZERO_BUCKET + 1 };

/* The compiler knows nothing of the result, but the verifier does. */
static inline uint64_t bucket_opaque(uint64_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

/* `first < second`, as 1 or 0: the borrow of their subtraction. If clang knew that, it would branch at each use. */
static inline uint64_t bucket_below(uint64_t first, uint64_t second)
{
    return bucket_opaque(((~first & second) | (~(first ^ second) & (first - second))) >> 63);
}

static inline uint64_t bucket_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Zero has a bucket, and so has each power of two up to 2^62, on either side of it. */
static inline uint32_t quantize_bucket(int64_t value)
{
    uint64_t rest = bucket_magnitude(value);
    rest -= rest >> 63; /* INT64_MIN shares the lowest bucket */
    /* With every bit below the highest set too, counting the bits gives its position. */
    for (unsigned shift = 1; shift < 64; shift *= 2)
        rest |= rest >> shift;
    int bits = __builtin_popcountll(rest);
    return (uint32_t)(value < 0 ? QUANTIZE_ZERO_BUCKET - bits : QUANTIZE_ZERO_BUCKET + bits);
}

/* One bucket for all below `from`, one for each whole step up to `to`, and one for the rest.
 * Needs from < to and step > 0. */
static inline uint32_t lquantize_bucket_count(int64_t from, int64_t to, int64_t step)
{
    return (uint32_t)(((uint64_t)to - (uint64_t)from) / (uint64_t)step) + 2;
}

static inline uint32_t lquantize_bucket(int64_t value, int64_t from, int64_t to, int64_t step)
{
    if (value < from)
        return 0;
    return (uint32_t)(((uint64_t)(value < to ? value : to) - (uint64_t)from) / (uint64_t)step) + 1;
}

/* Of the buckets in the magnitude that ends just below `top`. */
static inline uint64_t llquantize_width(uint64_t top, uint64_t steps)
{
    uint64_t width = top / steps;
    return width + bucket_below(width, 1);
}

/* The middle bucket holds all that is nearer to zero than factor^low. On each side of it come the magnitudes from
 * `low` to `high`, each cut at the multiples of its width, and then one bucket for all that is further out.
 * Needs factor > 1, 0 <= low <= high, steps > 0, and factor^(high + 1) to fit in 64 bits. */
static inline uint32_t llquantize_bucket(int64_t value, int64_t factor, int64_t low, int64_t high, int64_t steps)
{
    uint64_t size = bucket_magnitude(value);
    uint64_t middle = 1;
    uint64_t distance = 0;
    uint64_t bottom = 1;
    /* clang would count down from `high`, and Linux 6.1 cannot tell that such a loop ends. */
    for (uint64_t magnitude = 0; magnitude < 64 && magnitude <= (uint64_t)high;
         magnitude = bucket_opaque(magnitude + 1)) {
        uint64_t last = bottom * (uint64_t)factor - 1;
        uint64_t width = llquantize_width(last + 1, (uint64_t)steps);
        uint64_t before = bottom / width - 1;
        uint64_t counts = 1 - bucket_below(magnitude, (uint64_t)low);
        uint64_t reached = last - bucket_below(size, last) * (last - size);
        middle += counts * (last / width - before);
        distance += counts * (1 - bucket_below(size, bottom)) * (reached / width - before);
        bottom = last + 1;
    }
    distance += 1 - bucket_below(size, bottom);
    return (uint32_t)(value < 0 ? middle - distance : middle + distance);
}

static inline uint32_t llquantize_bucket_count(int64_t factor, int64_t low, int64_t high, int64_t steps)
{
    return 2 * llquantize_bucket(0, factor, low, high, steps) + 1;
}
