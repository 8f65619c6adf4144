/* Arithmetic that BPF lacks, and numbers to and from text. */
#include "probe/buckets.h"
#include "probe/runtime.h"

u64 rt_signed_divide(s64 left, s64 right)
{
    u64 quotient = bucket_magnitude(left) / bucket_magnitude(right);
    return (left ^ right) < 0 ? -quotient : quotient;
}

u64 rt_signed_remainder(s64 left, s64 right)
{
    u64 remainder = bucket_magnitude(left) % bucket_magnitude(right);
    return left < 0 ? -remainder : remainder;
}

u64 rt_swap16(__attribute__((unused)) u64 scratch, u64 value)
{
    return __builtin_bswap16(value);
}

u64 rt_swap32(__attribute__((unused)) u64 scratch, u64 value)
{
    return __builtin_bswap32(value);
}

u64 rt_swap64(__attribute__((unused)) u64 scratch, u64 value)
{
    return __builtin_bswap64(value);
}

/* A device number as the kernel holds it. */
enum { MINOR_BITS = 20 };

u64 rt_getmajor(__attribute__((unused)) u64 scratch, u64 device)
{
    return device >> MINOR_BITS;
}

u64 rt_getminor(__attribute__((unused)) u64 scratch, u64 device)
{
    return device & ((1 << MINOR_BITS) - 1);
}

struct spelling {
    u64 start, value, base, least_digits;
};

RT_LOOP(spell, struct spelling)
{
    u64 digit = state->value % state->base;
    rt_put(--state->start, digit < 10 ? '0' + digit : 'a' + digit - 10);
    state->value /= state->base;
    return state->value || index + 1 < state->least_digits;
}

/* Writes digits, and returns their end. */
u64 rt_put_number(u64 scratch, u64 to, u64 value, u64 base, u64 least_digits)
{
    u64 end = scratch + offsetof(struct rt_scratch, bytes) + 64;
    struct spelling *state = rt_loop_state(scratch);
    *state = (struct spelling){end, value, base, least_digits};
    rt_repeat(64, spell, state);
    rt_copy_bytes(to, state->start, end - state->start);
    return to + end - state->start;
}

/* As in illumos: only decimal has a sign, and octal and hexadecimal have C's prefixes. */
u64 rt_lltostr(u64 scratch, u64 out, s64 value, u64 base)
{
    if (base < 2 || base > 36)
        return rt_fail(scratch, RT_FAULT_ILLEGAL, base);
    u64 end = out;
    if (base == 10 && value < 0)
        rt_put(end++, '-');
    if (base == 16 || (base == 8 && value))
        rt_put(end++, '0');
    if (base == 16)
        rt_put(end++, 'x');
    return rt_finish_string(out,
                            rt_put_number(scratch, end, base == 10 ? bucket_magnitude(value) : (u64)value, base, 1));
}

struct reading {
    u64 next, base, value;
};

RT_LOOP(skip_blanks, struct reading)
{
    u8 character = rt_get(state->next);
    if (character != ' ' && character != '\t')
        return false;
    state->next++;
    return true;
}

RT_LOOP(read_digit, struct reading)
{
    u64 character = rt_get(state->next + index);
    u64 letter = (character | ('a' ^ 'A')) - 'a';
    u64 digit = character - '0' < 10 ? character - '0' : letter < 26 ? letter + 10 : state->base;
    if (digit >= state->base)
        return false;
    state->value = state->value * state->base + digit;
    return true;
}

u64 rt_strtoll(u64 scratch, u64 string, u64 base)
{
    if (base < 2 || base > 36)
        return rt_fail(scratch, RT_FAULT_ILLEGAL, base);
    struct reading *state = rt_loop_state(scratch);
    *state = (struct reading){string, base, 0};
    rt_repeat(rt_string_size(), skip_blanks, state);
    u8 sign = rt_get(state->next);
    if (sign == '-' || sign == '+')
        state->next++;
    if (base == 16 && rt_get(state->next) == '0' && (rt_get(state->next + 1) | ('a' ^ 'A')) == 'x')
        state->next += 2;
    rt_repeat(rt_string_size(), read_digit, state);
    return sign == '-' ? -state->value : state->value;
}

/* A register, with its lower half sign-extended if that is all that it has. */
u64 rt_register_int(__attribute__((unused)) u64 scratch, u64 value)
{
    return value >> 32 ? value : (u64)(s64)(int32_t)value;
}
