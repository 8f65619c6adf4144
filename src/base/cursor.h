/* Reads little-endian binary data that is not trusted. A read past the end yields zero and sets `failed`, which
 * stays set: read a whole structure, then check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.next = bytes, .left = length};
}

/* Steps over `length` bytes and returns them, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, size_t length)
{
    if (cursor->failed || length > cursor->left) {
        *cursor = (struct cursor){.failed = true};
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    cursor->next += length;
    cursor->left -= length;
    return bytes;
}

/* An unsigned integer of `size` bytes, at most 8. */
static inline uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const void *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

/* An unsigned LEB128 number, of at most ten bytes. */
static inline uint64_t cursor_leb128(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_integer(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    *cursor = (struct cursor){.failed = true};
    return 0;
}

/* `count` bits, at most 64, that start `offset` bits into the bytes. The caller has checked the bounds. */
static inline uint64_t bits_read(const uint8_t *bytes, uint64_t offset, unsigned count, bool is_signed)
{
    if (count == 0)
        return 0;
    unsigned __int128 window = 0;
    memcpy(&window, bytes + offset / 8, (offset % 8 + count + 7) / 8);
    uint64_t high = (uint64_t)(window >> offset % 8) << (64 - count);
    return is_signed ? (uint64_t)((int64_t)high >> (64 - count)) : high >> (64 - count);
}

/* Steps over a string and its NUL. Gives "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;
    const char *string = cursor_take(cursor, length + 1);
    return string ? string : "";
}
