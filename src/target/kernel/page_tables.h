/* Looks an address up in the running kernel's own page tables. Each processor implements it in target/page_tables.c. */
#pragma once

#include "image/kernel/kernel_image.h"

struct page_tables {
    /* The caller's to set. It reads within one page, without any check. */
    bool (*read)(const void *context, uint64_t address, void *out, size_t size);
    const void *context;

    uint64_t top_table, direct_map, address_mask;
    unsigned levels; /* 0 if the tables were not found */
};

enum page_kind { PAGE_OF_MEMORY, PAGE_NOT_MAPPED, PAGE_OF_DEVICE };

void page_tables_find(struct page_tables *tables, struct kernel_image *kernel);
/* A page counts as memory if the tables were not found, or cannot be read. */
enum page_kind page_tables_look_up(const struct page_tables *tables, uint64_t address);
