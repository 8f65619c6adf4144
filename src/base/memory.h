/* Heap allocation that never returns NULL, and scoped clean-up.
 *
 * Everything that Fathom has running in the kernel is owned by a descriptor, so exiting cleans it all up. A failed
 * allocation therefore calls a handler, installed by the program, that reports it and exits. */
#pragma once

#include "machine/page.h"

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* Runs `function(&variable)` when the variable goes out of scope. */
#define SCOPED(function) __attribute__((cleanup(function)))

/* `handler` must not return. Without one, a failed allocation aborts. */
void memory_on_exhaustion(void (*handler)(void));
_Noreturn void memory_exhausted(void);

/* Zeroed memory for free(). */
__attribute__((returns_nonnull)) void *memory_allocate(size_t count, size_t size);
/* As reallocarray(): new bytes are not zeroed. */
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);

/* For SCOPED: frees the pointer that `pointer` points at. */
void memory_release(void *pointer);
/* For SCOPED: closes a descriptor unless it is negative, and leaves -1. Keeps errno. */
void descriptor_close(int *descriptor);

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

static inline uint64_t smaller(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t larger(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}
