/* The layout of a long double. This header is compiled to BPF. */
#pragma once

#include <stdint.h>

struct long_double {
    uint64_t mantissa; /* with its leading one */
    uint16_t sign_and_exponent;
};

enum { LONG_DOUBLE_BIAS = 16383 };
