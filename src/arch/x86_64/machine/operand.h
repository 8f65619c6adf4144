/* A value that an instruction or a marker names. */
#pragma once

#include "machine/registers.h"

#include <stdbool.h>
#include <stdint.h>

/* base + index * scale + displacement, or what memory holds there. The first two are of enum machine_register, and
 * REGISTER_PC is the instruction's own address. */
struct machine_operand {
    uint8_t base, index, scale;
    uint8_t shift; /* 8 for %ah and its kin */
    uint8_t size;
    bool is_signed;
    bool in_memory;
    int64_t displacement;
    bool is_lost; /* it lies where no probe can read it */
};
