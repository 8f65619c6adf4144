/* Where a key lies whose first choices are taken. This header is compiled both to BPF and natively. */
#pragma once

#include <stdint.h>

#define MIXER UINT64_C(0x9e3779b97f4a7c15)

static inline __attribute__((always_inline)) uint64_t slot_scale(uint64_t hash, uint64_t homes)
{
    return (hash >> 32) * homes >> 32;
}

static inline __attribute__((always_inline)) uint64_t slot_home(uint64_t tag, uint64_t homes)
{
    return slot_scale(tag * MIXER, homes);
}
