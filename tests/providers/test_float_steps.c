/* Holds the probes' floating-point arithmetic against the processor's. */
#include "harness/unit.h"

#pragma GCC diagnostic ignored "-Wunknown-pragmas" /* the header has some for clang */
#include "probe/source/float_steps.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 200000 };

static u64 random_word(void)
{
    return (u64)mrand48() << 32 ^ (u32)mrand48();
}

/* Few bits make ties, and near exponents make digits cancel. */
static double random_number(void)
{
    return ldexp((double)((s64)random_word() >> lrand48() % 64), (int)(lrand48() % 40) - 60);
}

static u64 bits_of(double number, u64 size)
{
    union {
        u64 word;
        double plain;
        float narrow;
    } both = {0};
    if (size == sizeof(double))
        both.plain = number;
    else
        both.narrow = (float)number;
    return both.word;
}

static void expect(u64 operation, u64 size, u64 left, u64 right, u64 wanted)
{
    u64 found = 0;
    assert_true(float_step(operation, size, left, right, &found));
    assert_int_equal(found, wanted);
}

TEST(arithmetic_rounds_as_the_processor_does)
{
    for (int round = 0; round < ROUNDS; round++) {
        u64 size = round % 2 ? sizeof(double) : sizeof(float);
        double left = round % 2 ? random_number() : (float)random_number();
        double right = round % 2 ? random_number() : (float)random_number();
        expect(RT_STEP_FLOAT_ADD, size, bits_of(left, size), bits_of(right, size), bits_of(left + right, size));
        expect(RT_STEP_FLOAT_MULTIPLY, size, bits_of(left, size), bits_of(right, size), bits_of(left * right, size));
        if (right != 0)
            expect(RT_STEP_FLOAT_DIVIDE, size, bits_of(left, size), bits_of(right, size), bits_of(left / right, size));
        expect(RT_STEP_TRUNCATE, size, 0, bits_of(left, size), (s64)left);
    }
}

TEST(conversions_round_as_the_processor_does)
{
    for (int round = 0; round < ROUNDS; round++) {
        s64 integer = (s64)random_word() >> round % 64;
        double number = random_number();
        expect(RT_STEP_FROM_SIGNED, sizeof(double), 0, integer, bits_of((double)integer, sizeof(double)));
        expect(RT_STEP_FROM_UNSIGNED, sizeof(float), 0, integer, bits_of((float)(u64)integer, sizeof(float)));
        expect(RT_STEP_FROM_OTHER_FLOAT, sizeof(float), 0, bits_of(number, sizeof number),
               bits_of(number, sizeof(float)));
        expect(RT_STEP_FROM_OTHER_FLOAT, sizeof number, 0, bits_of(number, sizeof(float)),
               bits_of((float)number, sizeof number));
    }
}

TEST(what_is_not_normal_is_refused)
{
    u64 found = 0;
    const u64 size = sizeof(double);
    assert_false(float_step(RT_STEP_FLOAT_MULTIPLY, size, bits_of(1e300, size), bits_of(1e300, size), &found));
    assert_false(float_step(RT_STEP_FLOAT_DIVIDE, size, bits_of(1, size), 0, &found));
    assert_false(float_step(RT_STEP_FLOAT_ADD, size, bits_of(NAN, size), 0, &found));
    assert_false(float_step(RT_STEP_TRUNCATE, size, 0, bits_of(1e19, size), &found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_rounds_as_the_processor_does),
        cmocka_unit_test(conversions_round_as_the_processor_does),
        cmocka_unit_test(what_is_not_normal_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
