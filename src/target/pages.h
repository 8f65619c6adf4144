/* Reads bytes from memory that is had a page at a time. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <string.h>

/* Reads all of the bytes, or fails. `page_at` gives NULL for a page that cannot be read. */
static inline bool pages_read(const uint8_t *(*page_at)(void *context, uint64_t address), void *context,
                              uint64_t address, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        size_t offset = (address + done) % PAGE_BYTES;
        size_t part = smaller(length - done, PAGE_BYTES - offset);
        const uint8_t *page = page_at(context, address + done - offset);
        if (!page)
            return false;
        memcpy((uint8_t *)bytes + done, page + offset, part);
        done += part;
    }
    return true;
}
