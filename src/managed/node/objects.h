/* Reads objects in V8's heap. An object is given as V8 gives it, by its address plus one. Whatever cannot be read, or
 * is of another type, gives 0 or NULL. What is returned lives in the snapshot's arena. */
#pragma once

#include "base/cursor.h"
#include "managed/node/layout.h"

struct v8_memory {
    struct snapshot *snapshot;
    const struct v8_layout *layout;
    uint64_t budget; /* how many more bytes may be read, which ends the loops of a heap that is damaged */
};

/* Returns whether any is left. */
bool v8_spend(struct v8_memory *memory, uint64_t bytes);
uint64_t v8_integer(struct v8_memory *memory, uint64_t address, size_t size);
uint64_t v8_field(struct v8_memory *memory, uint64_t object, uint64_t offset);
/* A small integer lies in the high half of a word. */
int32_t v8_small(struct v8_memory *memory, uint64_t object, uint64_t offset);
/* V8_NO_TYPE for what is no object. */
uint64_t v8_type(struct v8_memory *memory, uint64_t object);
enum { V8_NO_TYPE = 1 << 16 };

/* Of an array of words. A weak reference is given as a strong one. */
uint64_t v8_item(struct v8_memory *memory, uint64_t array, uint64_t index);
/* The contents of an array of bytes. */
struct cursor v8_bytes(struct v8_memory *memory, uint64_t array);

bool v8_is_string(struct v8_memory *memory, uint64_t object);
uint32_t v8_string_length(struct v8_memory *memory, uint64_t string);
bool v8_string_read(struct v8_memory *memory, uint64_t string, uint64_t start, uint64_t count, uint16_t *out);
/* In UTF-8, and no more than `limit` characters of it. */
const char *v8_string(struct v8_memory *memory, uint64_t string, size_t limit);
