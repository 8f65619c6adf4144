/* Reads a few bytes at a time from a stopped process, with one system call for each page. */
#pragma once

#include "target/ptrace/inject.h"

#include <string.h>

/* It does not see what is written to a page that it has read. */
struct page_reader {
    const struct injector *injector;
    uint64_t start; /* of the page in hand; or 0 */
    bool is_readable;
    uint8_t bytes[PAGE_BYTES];
};

static inline bool page_reader_finds(struct page_reader *reader, uint64_t address, const uint8_t *bytes, size_t length)
{
    for (size_t done = 0, piece = 0; done < length; done += piece) {
        uint64_t start = (address + done) & -(uint64_t)PAGE_BYTES;
        if (start != reader->start)
            reader->is_readable = injector_read(reader->injector, start, reader->bytes, PAGE_BYTES);
        reader->start = start;
        piece = smaller(length - done, start + PAGE_BYTES - (address + done));
        if (!reader->is_readable || memcmp(reader->bytes + (address + done - start), bytes + done, piece) != 0)
            return false;
    }
    return true;
}
