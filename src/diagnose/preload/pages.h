/* Gives and takes access to the pool's pages, within the kernel's limits. Any thread may call these at any time.
 *
 * Since Linux 6.13 a page can be marked as a guard in the page table, which is quick and needs no mapping. Otherwise,
 * and for large slots, whose marks would fill many page tables, each open block takes two mappings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pages {
    uint64_t start, size;
};

enum opening { OPENED, SHORT_OF_MAPPINGS, SHORT_OF_MEMORY };

void pages_start(void);
/* Address space without access, at a multiple of `alignment`; or 0. */
uint64_t pages_reserve(uint64_t size, uint64_t alignment);
/* Makes reserved space ordinary memory, for good. */
bool pages_commit(struct pages pages);

/* The rest are for guarded slots of 1 << shift bytes. Reserved space is prepared once, and is then closed. */
bool pages_prepare(struct pages pages, unsigned shift);
/* The pages are zero. */
enum opening pages_open(struct pages pages, unsigned shift);
bool pages_close(struct pages pages, unsigned shift);
/* What pages_open() would surely say; OPENED if it is worth a try. */
enum opening pages_outlook(unsigned shift);
