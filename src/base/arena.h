/* Memory that is freed all at once, and vectors that live in it. A zeroed `struct arena` is empty. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *newest;
};

#define ARENA_RESULT __attribute__((returns_nonnull))

/* Zeroed, and aligned for any type. */
ARENA_RESULT void *arena_allocate(struct arena *arena, size_t count, size_t size);
/* A copy of the bytes, with a NUL after it. */
ARENA_RESULT void *arena_copy(struct arena *arena, const void *bytes, size_t length);
ARENA_RESULT char *arena_string(struct arena *arena, const char *string);
ARENA_RESULT PRINTF_LIKE(2, 3) char *arena_format(struct arena *arena, const char *format, ...);
/* Leaves the arena empty and usable. */
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))

/* The members of a vector: `struct numbers { VECTOR_OF(int); };`. A zeroed one is empty. */
#define VECTOR_OF(type)                                                                                                \
    type *items;                                                                                                       \
    size_t count, capacity

/* Appends a value. This may move the items. `vector` is evaluated more than once. */
#define VECTOR_PUSH(arena, vector, ...)                                                                                \
    do {                                                                                                               \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__);                                                          \
        (vector)->items = arena_grow(arena, (vector)->items, (vector)->count, &(vector)->capacity, sizeof pushed_);    \
        (vector)->items[(vector)->count++] = pushed_;                                                                  \
    } while (0)

/* Loops with `item` pointing at each element. The vector must not grow meanwhile. */
#define VECTOR_EACH(item, vector)                                                                                      \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

/* `items`, or a larger copy of it if it has no room for one more. */
ARENA_RESULT void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size);

struct strings {
    VECTOR_OF(const char *);
};
