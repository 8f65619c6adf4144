/* How a system call comes to fire the probe of another name. This header is compiled both to BPF and natively. */
#pragma once

#include <stdint.h>

enum {
    RT_CALL_ARGUMENTS = 6,
    RT_CALL_ROUTES = 4,    /* the most that one call has */
    RT_CALL_IS_ROUTED = 1, /* in a dispatch table, added to the offset of the call's routes */
    RT_CALL_ARGUMENT_BITS = 7,
};

/* An operand is a byte: the number of an argument, from 1, plus one of these. The operand 0 has the value 0. */
enum {
    RT_FIRST_WORD_AT = 1 << 3,
    RT_SECOND_WORD_AT = 2 << 3,
    RT_MILLISECONDS_AT = 3 << 3, /* in a struct timespec; -1 for NULL */
};

enum rt_call_test_kind {
    RT_TEST_EQUAL,       /* operand & mask == value */
    RT_TEST_UNEQUAL,     /* the opposite */
    RT_TEST_PATH_FLAGS,  /* as EQUAL, but AT_EMPTY_PATH counts only if the path, the second argument, is empty */
    RT_TEST_CLONE_FLAGS, /* as EQUAL, but it fails in a new thread, which need not find its creator's arguments */
};

/* A zeroed one always holds. */
struct rt_call_test {
    uint8_t kind, operand;
    uint64_t mask, value;
};

/* The first of a call's routes whose test holds is taken. The test of the last always does. */
struct rt_call_route {
    struct rt_call_test test;
    uint32_t probe; /* or 0 for none */
    uint8_t operands[RT_CALL_ARGUMENTS];
};
