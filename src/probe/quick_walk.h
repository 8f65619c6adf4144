/* A stack walk that is quick enough for every call of malloc(). It follows only the stack pointer and the frame
 * pointer, which is all that compiled code needs. The unwind rule of each address is packed into a step, and steps are
 * cached.
 *
 * Probes in a process use this, and so does the guard library. Each has its own ways to find a rule and to read the
 * stack. This header is compiled both to BPF and natively. */
#pragma once

#include "machine/page.h"
#include "machine/stack_frame.h"

#include <stdbool.h>
#include <stdint.h>

#define QUICK_INLINE static inline __attribute__((always_inline))

/* A step has at most one of the three flags. With one, it has a size, and says how many words below the canonical frame
 * address (CFA) the caller's frame pointer is saved: 0 if it is still in its register. */
enum {
    STEP_FROM_SP = 1,   /* the CFA is the stack pointer plus the size */
    STEP_FROM_FP = 2,   /* it is the frame pointer plus the size */
    STEP_REALIGNED = 4, /* it is the word at the frame pointer less the size; the caller's frame pointer is at ours */
    STEP_SIZE_MASK = 0xfffff8,
    STEP_SAVED_SHIFT = 24,
    STEP_SAVED_MASK = 63,
    STEP_BITS = 30,
};

/* The steps without a flag. */
enum {
    STEP_UNKNOWN = 0,
    STEP_OUTERMOST = 8,
    STEP_SIGNAL = 16, /* the stack pointer is at the context that a signal interrupted */
};

/* Both distances are in bytes. Gives STEP_UNKNOWN if they do not fit. */
QUICK_INLINE uint64_t step_pack(uint64_t flag, uint64_t size, uint64_t saved_depth)
{
    if (!size || size & ~(uint64_t)STEP_SIZE_MASK || saved_depth & ~(sizeof(uint64_t) * STEP_SAVED_MASK))
        return STEP_UNKNOWN;
    return flag | size | saved_depth / sizeof(uint64_t) << STEP_SAVED_SHIFT;
}

/* For the steps without a flag. A step from the cache has more bits above its own. */
QUICK_INLINE bool step_is(uint64_t step, uint64_t which)
{
    return (step & ((1 << STEP_BITS) - 1)) == which;
}

/* The cache is an array of 1 << `bits` words, which threads share without a lock. Each frame has to wait for the step
 * of the one before, so a look-up does little. Its key is an address plus a salt. The low bits of the key choose a
 * word, which holds the next bits of the key above the step. */
struct step_cache {
    volatile uint64_t *words;
    unsigned bits;
};

/* `layout` changes whenever other code may have come to lie at the same addresses. */
QUICK_INLINE uint64_t step_cache_salt(uint64_t layout)
{
    return layout * 0x9e3779b97f4a7c15;
}

QUICK_INLINE bool step_cache_find(struct step_cache cache, uint64_t key, uint64_t *step)
{
    *step = cache.words[key % (1 << cache.bits)];
    return !((*step ^ key << (STEP_BITS - cache.bits)) >> STEP_BITS);
}

QUICK_INLINE void step_cache_keep(struct step_cache cache, uint64_t key, uint64_t step)
{
    cache.words[key % (1 << cache.bits)] = key >> cache.bits << STEP_BITS | step;
}

struct quick_frame {
    uint64_t pc, sp, fp;
};

/* Reads an aligned word of the stack, or returns false. */
typedef bool quick_reader(void *context, uint64_t address, uint64_t *word);

/* Moves to the caller's frame, given its stack pointer. */
QUICK_INLINE bool quick_walk_return(struct quick_frame *frame, uint64_t cfa, quick_reader *read, void *context)
{
    frame->sp = cfa;
    return read(context, cfa - RETURN_ADDRESS_TO_CFA, &frame->pc) && frame->pc >= PAGE_BYTES;
}

QUICK_INLINE bool quick_walk_is_above(const struct quick_frame *frame, uint64_t cfa)
{
    return cfa >= frame->sp + ENTRY_SP_TO_CFA && cfa % sizeof(uint64_t) == 0;
}

/* Takes a step that is STEP_FROM_SP or STEP_FROM_FP. False if the stack does not bear it out. */
QUICK_INLINE bool quick_walk_step(struct quick_frame *frame, uint64_t step, quick_reader *read, void *context)
{
    uint64_t cfa = (step & STEP_FROM_FP ? frame->fp : frame->sp) + (step & STEP_SIZE_MASK);
    /* A register that is said to lie below the stack pointer has been popped. */
    uint64_t saved = cfa - sizeof(uint64_t) * (step >> STEP_SAVED_SHIFT & STEP_SAVED_MASK);
    return quick_walk_is_above(frame, cfa) && (saved == cfa || saved < frame->sp || read(context, saved, &frame->fp)) &&
           quick_walk_return(frame, cfa, read, context);
}
