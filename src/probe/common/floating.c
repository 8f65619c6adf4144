/* Casts of floating-point numbers to integers, with integer instructions alone. */
#include "probe/runtime.h"

#include "machine/floating.h"

/* `mantissa` has its leading one in the top bit, which is worth two to the power of `exponent`. */
RT_INLINE u64 truncate(u64 scratch, bool is_negative, s64 exponent, u64 mantissa, u64 is_signed)
{
    if (exponent < 0)
        return 0;
    u64 magnitude = mantissa >> ((63 - exponent) & 63);
    u64 limit = !is_signed ? (is_negative ? 0 : UINT64_MAX) : (u64)INT64_MAX + is_negative;
    if (exponent > 63 || magnitude > limit)
        return rt_fail(scratch, RT_FAULT_NO_INTEGER, 0);
    return is_negative ? -magnitude : magnitude;
}

RT_INLINE u64 truncate_packed(u64 scratch, u64 bits, u64 exponent_bits, u64 is_signed)
{
    s64 exponent = (s64)(bits << 1 >> (64 - exponent_bits)) - ((INT64_C(1) << (exponent_bits - 1)) - 1);
    return truncate(scratch, bits >> 63, exponent, bits << exponent_bits | UINT64_C(1) << 63, is_signed);
}

/* The number is `size` bytes at the offset `from`. One that no integer of 64 bits can hold is a fault. */
u64 rt_truncate_float(u64 scratch, u64 from, u64 size, u64 is_signed)
{
    if (size == sizeof(float))
        return truncate_packed(scratch, (u64) * (const u32 *)rt_at(from) << 32, 8, is_signed);
    if (size == sizeof(double))
        return truncate_packed(scratch, *(const u64 *)rt_at(from), 11, is_signed);
    const struct long_double *parts = rt_at(from);
    return truncate(scratch, parts->sign_and_exponent >> 15,
                    (s64)(parts->sign_and_exponent & INT16_MAX) - LONG_DOUBLE_BIAS, parts->mantissa, is_signed);
}
