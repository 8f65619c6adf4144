/* A run of one lane's records, packed small. Most are a bare header that differs little from the one before:
 *
 *     short, 4 bytes:  | 0 | 11 bits of time | 12 of probe | 8 of stack pointer |    all differences
 *     long, 8 bytes:   | 01 | 22 bits of time | the probe's 24 | 16 of stack pointer |
 *     whole:           | 11, in 4 bytes | the record |
 *
 * The lowest bits are on the left. A stack pointer's difference is in words. */
#pragma once

#include "probe/abi.h"

#include <stdbool.h>
#include <string.h>

enum { PACKED_LONG = 1, PACKED_WHOLE = 3, PACKED_OVERHEAD = sizeof(uint32_t) };

static inline bool fits_signed(int64_t value, unsigned bits)
{
    return (uint64_t)value + (UINT64_C(1) << (bits - 1)) < UINT64_C(1) << bits;
}

/* `header` is a copy of the record's own, and `last` that of the one before. Returns the end of what it wrote. */
static inline uint8_t *pack_record(uint8_t *out, const struct rt_record *last, const struct rt_record *header,
                                   const void *record)
{
    uint64_t time = header->timestamp - last->timestamp;
    int64_t probe = (int64_t)header->origin.probe - (int64_t)last->origin.probe;
    int64_t bytes = (int64_t)(header->stack_pointer - last->stack_pointer);
    int64_t words = bytes >> 3;
    bool is_like = header->label.size == sizeof *header && header->label.kind == RT_RECORD_FIRING &&
                   header->origin.thread == last->origin.thread && header->origin.cpu == last->origin.cpu &&
                   !(bytes & 7);
    if (is_like && time < 1 << 11 && fits_signed(probe, 12) && fits_signed(words, 8)) {
        uint32_t packed = time << 1 | (probe & 0xfff) << 12 | (uint64_t)words << 24;
        return (uint8_t *)memcpy(out, &packed, sizeof packed) + sizeof packed;
    }
    if (is_like && time < 1 << 22 && fits_signed(words, 16)) {
        uint64_t packed = PACKED_LONG | time << 2 | (uint64_t)header->origin.probe << 24 | (uint64_t)words << 48;
        return (uint8_t *)memcpy(out, &packed, sizeof packed) + sizeof packed;
    }
    memcpy(out, &(uint32_t){PACKED_WHOLE}, PACKED_OVERHEAD);
    memcpy(out + PACKED_OVERHEAD, header, sizeof *header);
    memcpy(out + PACKED_OVERHEAD + sizeof *header, (const struct rt_record *)record + 1,
           header->label.size - sizeof *header);
    return out + PACKED_OVERHEAD + header->label.size;
}

/* `record` holds the one before, and has room for the largest. Returns the end of what it read. */
static inline const uint8_t *unpack_record(const uint8_t *in, struct rt_record *record)
{
    uint32_t start = 0;
    memcpy(&start, in, sizeof start);
    if ((start & PACKED_WHOLE) == PACKED_WHOLE) {
        memcpy(record, in + PACKED_OVERHEAD, sizeof *record);
        memcpy(record + 1, in + PACKED_OVERHEAD + sizeof *record, record->label.size - sizeof *record);
        return in + PACKED_OVERHEAD + record->label.size;
    }
    record->label = (union rt_label){.size = sizeof *record, .kind = RT_RECORD_FIRING};
    if (!(start & PACKED_LONG)) {
        record->timestamp += start >> 1 & 0x7ff;
        record->origin.word += (uint64_t)((int32_t)(start << 8) >> 20);
        record->stack_pointer += (uint64_t)((int32_t)start >> 24) << 3;
        return in + sizeof start;
    }
    uint64_t packed = 0;
    memcpy(&packed, in, sizeof packed);
    record->timestamp += packed >> 2 & 0x3fffff;
    record->origin.probe = packed >> 24 & 0xffffff;
    record->stack_pointer += (uint64_t)((int64_t)packed >> 48) << 3;
    return in + sizeof packed;
}
