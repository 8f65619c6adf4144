/* The steps that compute in floating point, with integer instructions alone. They round to the nearest, and to the even
 * of two, as the program would have. A value that needs an infinite or a subnormal number counts as optimised out. */
#pragma once

#include "probe/runtime.h"

/* It is worth `mantissa` times two to the power of `exponent`. */
struct number {
    u64 sign, mantissa;
    s64 exponent;
};

enum { DOUBLE_FRACTION = 52, SINGLE_FRACTION = 23, DIVISION_BITS = 10, DIVISION_ROUNDS = 6 };

RT_INLINE u64 fraction_bits(u64 size)
{
    return size == sizeof(double) ? DOUBLE_FRACTION : SINGLE_FRACTION;
}

RT_INLINE s64 bias_of(u64 size)
{
    return size == sizeof(double) ? 1023 : 127;
}

/* These two have no branch, since the verifier would go through each way. */
RT_INLINE u64 is_nonzero(u64 word)
{
    u64 negated = -word;
    RT_PIN(negated);
    return (word | negated) >> 63;
}

RT_INLINE u64 leading_zeroes(u64 word)
{
    u64 count = 0;
#pragma unroll
    for (u64 step = 32; step; step /= 2) {
        u64 shift = (is_nonzero(word >> (64 - step)) - 1) & step;
        word <<= shift;
        count += shift;
    }
    return count;
}

/* Leaves the leading one in bit 52. Returns whether it is zero or normal. */
RT_INLINE bool unpack(u64 bits, u64 size, struct number *out)
{
    u64 fraction = bits & ((UINT64_C(1) << fraction_bits(size)) - 1);
    s64 field = (s64)(bits >> fraction_bits(size)) & (2 * bias_of(size) + 1);
    out->sign = bits >> (8 * size - 1) & 1;
    out->mantissa = (fraction | is_nonzero(field) << fraction_bits(size)) << (DOUBLE_FRACTION - fraction_bits(size));
    out->exponent = field - bias_of(size) - DOUBLE_FRACTION;
    return field <= 2 * bias_of(size) && (field || !fraction);
}

/* The lowest bit of the mantissa also stands for any that were cut off below it. */
RT_INLINE bool pack(struct number number, u64 size, u64 *out)
{
    *out = number.sign << (8 * size - 1);
    if (!number.mantissa)
        return true;
    u64 zeroes = leading_zeroes(number.mantissa);
    u64 kept = number.mantissa << zeroes >> (63 - fraction_bits(size));
    u64 rest = number.mantissa << zeroes << (fraction_bits(size) + 1);
    s64 field = number.exponent + 63 - (s64)zeroes + bias_of(size);
    *out |= ((u64)(field - 1) << fraction_bits(size)) + kept + (rest >> 63 & (is_nonzero(rest << 1) | (kept & 1)));
    return field > 0 && field < 2 * bias_of(size);
}

RT_INLINE struct number add(struct number first, struct number second)
{
    enum { SPARE_BITS = 9 };
    bool swaps =
        second.exponent > first.exponent || (second.exponent == first.exponent && second.mantissa > first.mantissa);
    struct number large = swaps ? second : first;
    struct number small = swaps ? first : second;
    u64 shift = rt_min(large.exponent - small.exponent, 63);
    u64 lesser = small.mantissa << SPARE_BITS;
    lesser = lesser >> shift | is_nonzero(lesser & ((UINT64_C(1) << shift) - 1));
    large.mantissa = (large.mantissa << SPARE_BITS) + (large.sign == small.sign ? lesser : -lesser);
    large.exponent -= SPARE_BITS;
    large.sign &= is_nonzero(large.mantissa) | small.sign;
    return large;
}

RT_INLINE struct number multiply(struct number first, struct number second)
{
    u64 low = (u64)(u32)first.mantissa * (u32)second.mantissa;
    u64 middle =
        (first.mantissa >> 32) * (u32)second.mantissa + (second.mantissa >> 32) * (u32)first.mantissa + (low >> 32);
    u64 high = (first.mantissa >> 32) * (second.mantissa >> 32);
    u64 kept = (high << 20) + (middle >> 12); /* all but the lowest 44 bits */
    return (struct number){first.sign ^ second.sign, kept | is_nonzero(middle << 52 | (u32)low),
                           first.exponent + second.exponent + 44};
}

RT_INLINE struct number divide(struct number first, struct number second)
{
    u64 quotient = 0;
    u64 remainder = first.mantissa;
#pragma unroll
    for (unsigned round = 0; round < DIVISION_ROUNDS; round++) {
        quotient = (quotient << DIVISION_BITS) + (remainder << DIVISION_BITS) / second.mantissa;
        remainder = (remainder << DIVISION_BITS) % second.mantissa;
    }
    return (struct number){first.sign ^ second.sign, quotient | is_nonzero(remainder),
                           first.exponent - second.exponent - (s64)DIVISION_BITS * DIVISION_ROUNDS};
}

RT_INLINE bool to_integer(struct number number, u64 *out)
{
    u64 magnitude = number.exponent >= 0 ? number.mantissa << (number.exponent & 63)
                                         : number.mantissa >> rt_min(-number.exponent, 63);
    *out = number.sign ? -magnitude : magnitude;
    return number.exponent < 63 - DOUBLE_FRACTION;
}

/* Runs a step of probe/site_values.h. One that takes one word takes `right`. Returns whether it could. */
RT_INLINE bool float_step(u64 operation, u64 size, u64 left, u64 right, u64 *out)
{
    struct number first;
    struct number second = {operation == RT_STEP_FROM_SIGNED ? right >> 63 : 0, right, 0};
    second.mantissa = second.sign ? -right : right;
    u64 own_size = operation == RT_STEP_FROM_OTHER_FLOAT ? sizeof(float) + sizeof(double) - size : size;
    if (operation >= RT_STEP_FROM_OTHER_FLOAT && !unpack(right, own_size, &second))
        return false;
    if (operation == RT_STEP_TRUNCATE)
        return to_integer(second, out);
    if (operation < RT_STEP_FLOAT_ADD)
        return pack(second, size, out);
    if (!unpack(left, size, &first) || (operation == RT_STEP_FLOAT_DIVIDE && !second.mantissa))
        return false;
    return pack(operation == RT_STEP_FLOAT_ADD        ? add(first, second)
                : operation == RT_STEP_FLOAT_MULTIPLY ? multiply(first, second)
                                                      : divide(first, second),
                size, out);
}
