/* What Fathom and the helper say to each other, one packet at a time, on the helper's standard input. Fathom sends a
 * call. The helper may then ask any number of questions, each of which gets bytes or a refusal, before it answers.
 *
 * On a busy machine each packet waits for the scheduler, so there must be few. The pages that the helper has asked for
 * stay in a cache that it can only read, and Fathom renews them there when the process has run. */
#pragma once

#include "machine/page.h"

#include <stdint.h>

#define DAC_LIBRARY "libmscordaccore.so"

enum { DAC_MOST_ARGUMENTS = 6, DAC_DATA_ROOM = 16 << 10, DAC_REFUSAL_BYTES = 1, DAC_CACHED_PAGES = 4093 };

/* It is the file behind the helper's standard output. */
struct dac_cache {
    uint8_t pages[DAC_CACHED_PAGES][PAGE_BYTES];
    uint64_t tags[DAC_CACHED_PAGES]; /* the address of each, plus one; or 0 */
};

static inline uint64_t dac_cache_index(uint64_t address)
{
    return address / PAGE_BYTES % DAC_CACHED_PAGES;
}

/* This stands for the five calls by which IXCLRDataProcess finds the offset in IL that goes with an address. Its
 * arguments are the address, and where the offset is to go. */
enum { DAC_FIND_IL_OFFSET = UINT8_MAX };

/* Without an object, the first argument is the runtime's address, and the second gets the library's first object. */
struct dac_call {
    uint64_t object;
    uint16_t method;   /* its place in the object's table of functions */
    uint16_t pointers; /* a bit for each argument that is an offset in `data` */
    uint32_t size;     /* of the data that is wanted back; what has not been sent of that starts as zeros */
    uint64_t arguments[DAC_MOST_ARGUMENTS];
    uint8_t data[DAC_DATA_ROOM];
};

enum dac_reply_kind { DAC_ANSWER, DAC_WANTS_PAGES, DAC_WANTS_REGISTERS };

struct dac_reply {
    uint64_t kind;
    uint64_t value; /* the result; or the first page's address, plus how many more are wanted; or the thread's id */
    uint8_t data[DAC_DATA_ROOM];
};
