/* A run of one lane's records, packed small. Most are a bare header that differs little from the one before:
 *
 *     short, 4 bytes:  | 0 | 11 bits of time | 12 of a slot that has the probe | 8 of stack pointer |
 *     long, 8 bytes:   | 01 | 22 bits of time | the probe's 24 | 16 of stack pointer |
 *     whole:           | 11, in 4 bytes | the record |
 *
 * The lowest bits are on the left. Times and stack pointers are differences, the second in words. */
#pragma once

#include "probe/abi.h"

#include <stdbool.h>
#include <string.h>

enum { PACKED_LONG = 1, PACKED_WHOLE = 3, PACKED_OVERHEAD = sizeof(uint32_t) };

/* Each side keeps its own, and starts with a zeroed one. */
enum { RECENT_PROBES = 1 << 12 };
struct recent_probes {
    uint32_t slots[RECENT_PROBES];
};

static inline uint32_t slot_of_probe(uint32_t probe)
{
    return probe * 0x9e3779b1U >> 20;
}

static inline bool fits_signed(int64_t value, unsigned bits)
{
    return (uint64_t)value + (UINT64_C(1) << (bits - 1)) < UINT64_C(1) << bits;
}

/* `header` is a copy of the record's own, and `last` that of the one before. Returns the end of what it wrote. */
static inline uint8_t *pack_record(uint8_t *out, struct recent_probes *recent, const struct rt_record *last,
                                   const struct rt_record *header, const void *record)
{
    uint64_t time = header->timestamp - last->timestamp;
    uint32_t slot = slot_of_probe(header->origin.probe);
    int64_t bytes = (int64_t)(header->stack_pointer - last->stack_pointer);
    int64_t words = bytes >> 3;
    bool is_like = header->label.size == sizeof *header && header->label.kind == RT_RECORD_FIRING &&
                   header->origin.thread == last->origin.thread && header->origin.cpu == last->origin.cpu &&
                   !(bytes & 7);
    if (is_like && time < 1 << 11 && recent->slots[slot] == header->origin.probe && fits_signed(words, 8)) {
        uint32_t packed = time << 1 | slot << 12 | (uint64_t)words << 24;
        return (uint8_t *)memcpy(out, &packed, sizeof packed) + sizeof packed;
    }
    if (is_like && time < 1 << 22 && fits_signed(words, 16)) {
        recent->slots[slot] = header->origin.probe;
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
static inline const uint8_t *unpack_record(const uint8_t *in, struct recent_probes *recent, struct rt_record *record)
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
        record->origin.probe = recent->slots[start >> 12 & 0xfff];
        record->stack_pointer += (uint64_t)((int32_t)start >> 24) << 3;
        return in + sizeof start;
    }
    uint64_t packed = 0;
    memcpy(&packed, in, sizeof packed);
    record->timestamp += packed >> 2 & 0x3fffff;
    record->origin.probe = packed >> 24 & 0xffffff;
    recent->slots[slot_of_probe(record->origin.probe)] = record->origin.probe;
    record->stack_pointer += (uint64_t)((int64_t)packed >> 48) << 3;
    return in + sizeof packed;
}
