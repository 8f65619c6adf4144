#pragma once

#include "managed/sites.h"

/* Adds python-block wherever the allocator for small objects hands out a block, with the block and an address in its
 * pool, and python-block-free wherever it takes one back. Adds none unless it has found all of the first kind. */
void python_find_block_sites(struct managed_sites *sites);
