/* Functions of several shapes, whose results show a register, a flag or errno that a probe has changed. */
#include "torture.h"

#include <errno.h>
#include <string.h>

/* Keeps the compiler from dropping the argument, or the call. */
#define KEEP(value) __asm__ volatile("" : : "r"(value))

NOINLINE uint64_t mix(const char *text, uint64_t value)
{
    KEEP(text);
    return (value ^ value >> 29) * 0x2545f4914f6cdd1d + 1;
}

static NOINLINE double scale(const char *text, double value, double factor)
{
    KEEP(text);
    return value * factor + 0.5;
}

static NOINLINE uint64_t use_red_zone(const char *text, uint64_t value)
{
    volatile uint64_t words[6];
    KEEP(text);
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = value >> i;
    return words[value % COUNT(words)] + words[0];
}

/* A jump table, tail calls and several returns. */
static NOINLINE uint64_t choose(const char *text, uint64_t value)
{
    switch (value >> 8 & 7) {
    case 0:
        return mix(text, value);
    case 1:
        return value * 3;
    case 2:
        return use_red_zone(text, value);
    case 3:
        return ~value;
    case 4:
        return value + (uint64_t)scale(text, (double)(value & 0xffff), 1.75);
    case 5:
        return value ^ 0x5555;
    default:
        return value + 7;
    }
}

NOINLINE uint64_t compute(const char *text, uint64_t value)
{
    for (int i = 0; i < 2; i++)
        value += choose(text, mix(text, value));
    return value;
}

NOINLINE uint64_t work(const char *text, uint64_t value)
{
    char letters[64] = "";
    size_t length = value % sizeof letters;
    __asm__ volatile("" : "+r"(length)); /* so that memset is a call */
    int error_before = errno;
    memset(letters, 'w', length);
    value = compute(text, value) + strlen(letters);
    REQUIRE(*(volatile int *)&errno == error_before);
    return mix(letters, value);
}

uint64_t work_until(int64_t deadline, uint64_t value)
{
    uint64_t result = work("first", value);
    while (now() < deadline) {
        for (int i = 0; i < 50; i++)
            REQUIRE(work("again", value) == result);
        nap(2 * MILLISECOND);
    }
    return result;
}
