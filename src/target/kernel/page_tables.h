/* Looks an address up in a kernel's own page tables. Each processor implements it in target/page_tables.c. */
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

/* The rest is for a stopped machine, whose `read` takes physical addresses. */

struct page_mapping {
    enum page_kind kind; /* not mapped, if the tables cannot be read */
    uint64_t physical;
    bool is_writable;
};

struct page_mapping page_tables_translate(const struct page_tables *tables, uint64_t address);
/* Takes the tables that a CPU uses. A process may run on tables that lack most of the kernel, and then
 * page_tables_leave_user() changes to their twin, which has it all. That is false if there can be no twin. */
void page_tables_of_cpu(struct page_tables *tables, uint64_t root, unsigned levels);
bool page_tables_leave_user(struct page_tables *tables);
/* Takes the kernel's own, as its VMCOREINFO gives them. */
MUST_CHECK struct error *page_tables_of_kernel(struct page_tables *tables, const char *vmcoreinfo);
