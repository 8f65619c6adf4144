/* A HotSpot VM in a snapshot. A read that fails gives 0 or NULL. */
#pragma once

#include "managed/jvm/layout.h"

#include <string.h>

struct jvm {
    struct snapshot *snapshot; /* whose arena has all that is made */
    const struct jvm_layout *layout;
    uint64_t budget;             /* so that corrupt lengths and lists cost a bounded time */
    struct table classes, sites; /* those read so far */
};

enum { JVM_BUDGET = 256 << 20 };

static inline uint64_t jvm_word(struct jvm *jvm, uint64_t address)
{
    return snapshot_integer(jvm->snapshot, address, sizeof(uint64_t));
}

static inline int32_t jvm_int(struct jvm *jvm, uint64_t address)
{
    return (int32_t)snapshot_integer(jvm->snapshot, address, sizeof(int32_t));
}

static inline uint16_t jvm_short(struct jvm *jvm, uint64_t address)
{
    return snapshot_integer(jvm->snapshot, address, sizeof(uint16_t));
}

static inline uint8_t jvm_byte(struct jvm *jvm, uint64_t address)
{
    return snapshot_integer(jvm->snapshot, address, 1);
}

/* False once the budget is used up. */
static inline bool jvm_spend(struct jvm *jvm, uint64_t amount)
{
    jvm->budget -= smaller(jvm->budget, amount);
    return jvm->budget;
}

/* The VM's own arrays start with their length. */
enum { JVM_ARRAY_BYTES = 4, JVM_ARRAY_WORDS = 8 };

/* Reads a number in the VM's compressed form, and moves `*address` past it. */
static inline uint32_t jvm_packed(struct jvm *jvm, uint64_t *address)
{
    enum { LONGEST = 5, FIRST_HIGH_BYTE = 192, BITS_IN_HIGH_BYTE = 6 };
    uint32_t unused = jvm->layout->version > 17; /* later versions have no zero bytes */
    uint32_t sum = 0;
    for (unsigned index = 0; index < LONGEST; index++) {
        uint32_t byte = jvm_byte(jvm, (*address)++);
        sum += (byte - unused) << BITS_IN_HIGH_BYTE * index;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}
