/* Walks x86-64 page tables of four or five levels. */
#include "target/kernel/page_tables.h"

#include "machine/page.h"

enum { OFFSET_BITS = __builtin_ctzll(PAGE_BYTES), LEVEL_BITS = 9 };
enum { ENTRY_PRESENT = 1 << 0, ENTRY_UNCACHED = 3 << 3, ENTRY_HUGE = 1 << 7 };
#define ENTRY_ADDRESS UINT64_C(0x000ffffffffff000)

/* Some of these variables exist only in some configurations. */
static uint64_t variable_or(const struct page_tables *tables, struct kernel_image *kernel, const char *name,
                            size_t size, uint64_t otherwise)
{
    uint64_t address = 0;
    uint64_t value = 0;
    error_free(kernel_image_find_symbol(kernel, "vmlinux", name, &address));
    return address && tables->read(tables->context, address, &value, size) ? value : otherwise;
}

void page_tables_find(struct page_tables *tables, struct kernel_image *kernel)
{
    error_free(kernel_image_find_symbol(kernel, "vmlinux", "init_top_pgt", &tables->top_table));
    if (!tables->top_table)
        return;
    tables->direct_map = variable_or(tables, kernel, "page_offset_base", 8, UINT64_C(0xffff888000000000));
    tables->address_mask = ENTRY_ADDRESS & variable_or(tables, kernel, "physical_mask", 8, UINT64_MAX);
    tables->levels = (variable_or(tables, kernel, "pgdir_shift", 4, 39) - OFFSET_BITS) / LEVEL_BITS + 1;
}

enum page_kind page_tables_look_up(const struct page_tables *tables, uint64_t address)
{
    uint64_t table = tables->top_table;
    for (unsigned level = tables->levels; level--;) {
        uint64_t entry = 0;
        uint64_t index = address >> (OFFSET_BITS + LEVEL_BITS * level) & ((1 << LEVEL_BITS) - 1);
        if (!tables->read(tables->context, table + index * sizeof entry, &entry, sizeof entry))
            break;
        if (!(entry & ENTRY_PRESENT))
            return PAGE_NOT_MAPPED;
        bool is_last = level == 0 || entry & ENTRY_HUGE;
        if (is_last && entry & ENTRY_UNCACHED)
            return PAGE_OF_DEVICE;
        if (is_last)
            break;
        table = tables->direct_map + (entry & tables->address_mask);
    }
    return PAGE_OF_MEMORY;
}
