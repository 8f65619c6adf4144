/* The blocks that are checked. Any thread may call these, and none of them changes errno. */
#pragma once

#include "tools/guard/preload/slots.h"
#include "tools/guard/preload/stacks/stacks.h"

#include <stddef.h>

enum { LEAST_ALIGNMENT = 16 };

/* Call it once, before the rest. Until then, every allocation gives NULL. */
void pool_start(void);

/* Zeroed memory, or NULL. `alignment` is a power of two, and at least LEAST_ALIGNMENT. */
void *pool_allocate(size_t size, size_t alignment, struct caller caller);
/* These stop the program unless `pointer` is a live block of the pool. */
void pool_free(void *pointer, struct caller caller);
size_t pool_size_of(const void *pointer);

/* For a process that is ending. Stops it if any block's patterns have changed. Unless `is_thorough`, it looks only if
 * some block has had nothing but patterns. */
void pool_check(bool is_thorough);

/* Maps now what the program may want once a filter forbids that: as much as its own allocator might have had spare. */
void pool_reserve(void);
/* Unmaps all that holds no block. With the lock held. */
void pool_shrink(void);
/* For a program that was refused `size` bytes. Gives back what it can, and says whether to try again. */
bool pool_make_room(uint64_t size);
