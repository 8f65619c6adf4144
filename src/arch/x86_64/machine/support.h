/* What the rest of the process engine must know of jit/support.S. This header is for both C and assembly. */
#pragma once

/* The room for the head of a probe stack, and the most that a helper uses after it. */
#define HEAD_SIZE 224
#define HELPER_STACK_SIZE 64

/* The signature with which this processor's C libraries register restartable sequences. */
#define SEQUENCE_SIGNATURE 0x53053053

#define SLOPE_SHIFT 30

/* Added to the offset of a site that needs all the registers in the scratch area, even if no clause does. */
#define SITE_READS_REGISTERS 1

#ifndef __ASSEMBLER__

#include <stdint.h>

struct support_features {
    uint64_t has_rdpid, has_keys;
};

#endif
