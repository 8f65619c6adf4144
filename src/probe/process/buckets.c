/* What common/aggregation.c has to do without the processor's help. */
#include "probe/buckets.h"
#include "probe/process/process.h"

u64 rt_quantize_bucket(s64 value)
{
    if (value > 0)
        return QUANTIZE_ZERO_BUCKET + 1 + helper_highest_bit(value);
    return value ? QUANTIZE_ZERO_BUCKET - 1 - rt_min(helper_highest_bit(-(u64)value), QUANTIZE_ZERO_BUCKET - 1)
                 : QUANTIZE_ZERO_BUCKET;
}
