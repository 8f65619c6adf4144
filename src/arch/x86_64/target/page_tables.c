/* Walks x86-64 page tables of four or five levels. */
#include "target/kernel/page_tables.h"

#include "image/kernel/vmcoreinfo.h"
#include "machine/kernel_abi.h"
#include "machine/page.h"

enum { OFFSET_BITS = __builtin_ctzll(PAGE_BYTES), LEVEL_BITS = 9 };
enum { ENTRY_PRESENT = 1 << 0, ENTRY_WRITABLE = 1 << 1, ENTRY_UNCACHED = 3 << 3, ENTRY_HUGE = 1 << 7 };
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

/* False if a table cannot be read. */
static bool walk(const struct page_tables *tables, uint64_t address, struct page_mapping *out)
{
    uint64_t table = tables->top_table;
    for (unsigned level = tables->levels; level--;) {
        uint64_t entry = 0;
        unsigned shift = OFFSET_BITS + LEVEL_BITS * level;
        uint64_t index = address >> shift & ((1 << LEVEL_BITS) - 1);
        if (!tables->read(tables->context, table + index * sizeof entry, &entry, sizeof entry))
            return false;
        if (!(entry & ENTRY_PRESENT) || level == 0 || entry & ENTRY_HUGE) {
            uint64_t within = (UINT64_C(1) << shift) - 1;
            out->kind = !(entry & ENTRY_PRESENT) ? PAGE_NOT_MAPPED
                        : entry & ENTRY_UNCACHED ? PAGE_OF_DEVICE
                                                 : PAGE_OF_MEMORY;
            out->physical = (entry & tables->address_mask & ~within) | (address & within);
            out->is_writable = entry & ENTRY_WRITABLE;
            return true;
        }
        table = tables->direct_map + (entry & tables->address_mask);
    }
    return false;
}

enum page_kind page_tables_look_up(const struct page_tables *tables, uint64_t address)
{
    struct page_mapping mapping;
    return walk(tables, address, &mapping) ? mapping.kind : PAGE_OF_MEMORY;
}

struct page_mapping page_tables_translate(const struct page_tables *tables, uint64_t address)
{
    struct page_mapping mapping = {PAGE_NOT_MAPPED};
    int64_t sign = (int64_t)address >> (OFFSET_BITS + LEVEL_BITS * tables->levels - 1);
    if (sign == 0 || sign == -1)
        walk(tables, address, &mapping);
    return mapping;
}

void page_tables_of_cpu(struct page_tables *tables, uint64_t root, unsigned levels)
{
    tables->top_table = root & ENTRY_ADDRESS;
    tables->address_mask = ENTRY_ADDRESS;
    tables->levels = levels;
}

/* With page table isolation, the top table is a pair of pages, of which the second serves user mode. */
bool page_tables_leave_user(struct page_tables *tables)
{
    bool is_second = tables->top_table & PAGE_BYTES;
    tables->top_table &= ~PAGE_BYTES;
    return is_second;
}

struct error *page_tables_of_kernel(struct page_tables *tables, const char *vmcoreinfo)
{
    uint64_t top = 0;
    uint64_t base = 0;
    uint64_t has_five = 0;
    uint64_t encryption = 0;
    TRY(vmcoreinfo_number(vmcoreinfo, "SYMBOL(init_top_pgt)", &top));
    TRY(vmcoreinfo_number(vmcoreinfo, "NUMBER(phys_base)", &base));
    TRY(vmcoreinfo_number(vmcoreinfo, "NUMBER(pgtable_l5_enabled)", &has_five));
    TRY(vmcoreinfo_number(vmcoreinfo, "NUMBER(sme_mask)", &encryption));
    page_tables_of_cpu(tables, top - KERNEL_IMAGE_START + base, has_five ? 5 : 4);
    tables->address_mask &= ~encryption;
    return NULL;
}
