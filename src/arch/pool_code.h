/* Recognises the code of CPython's allocator for small blocks, wherever the compiler has put a copy of it. A pool has
 * a list of its free blocks in its second word, and each of those starts with the address of the next. Each processor
 * implements it in code/pool_code.c. */
#pragma once

#include "machine/registers.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool_step {
    enum {
        POOL_TAKES_BLOCK,  /* the block is about to leave the list */
        POOL_GETS_BLOCK,   /* it is about to join the list, and is still as its owner left it */
        POOL_IS_UNTOUCHED, /* a new pool is marked as having no size of block yet */
    } kind;
    size_t offset; /* of the instruction; for the last kind, of some byte in it */
    enum machine_register block, pool;
};

/* Finds the next step from `*position` on, and moves that past it. It goes by bytes, so what it finds may lie inside
 * other instructions, or work on another list of the same shape. */
bool pool_code_next(const uint8_t *code, size_t length, size_t *position, struct pool_step *out);
/* How many direct calls and jumps seem to lead to the offset `target`. */
size_t pool_code_count_calls(const uint8_t *code, size_t length, size_t target);
