#include "target/kernel/stopped/kernel_search.h"

#include "base/table.h"
#include "image/kernel/vmcoreinfo.h"
#include "machine/kernel_abi.h"

#include <errno.h>
#include <string.h>

enum { CHUNK_SIZE = 128 << 10, LARGEST_IMAGE = 256 << 20, MOST_CANDIDATES = 1 << 16 };

struct search {
    struct kernel_space *space;
    uint64_t image; /* its start, or 0 */
    struct table tried;
    struct arena arena;
    struct found_kernel *found;
};

/* What is not there is only one more place where the kernel is not. */
static struct error *unless_absent(struct error *error)
{
    if (!error || error->number != EFAULT)
        return error;
    error_free(error);
    return NULL;
}

static struct error *find_image(struct search *search)
{
    search->image = 0;
    for (uint64_t address = KERNEL_IMAGE_START; address < KERNEL_IMAGE_END && !search->image;
         address += KERNEL_IMAGE_ALIGNMENT) {
        struct page_mapping mapping;
        TRY(unless_absent(kernel_space_translate(search->space, address, &mapping)));
        search->image = mapping.kind == PAGE_OF_MEMORY ? address : 0;
    }
    return NULL;
}

/* `pointer` is the word at `offset` in the image. A copy that an earlier kernel left behind names another image. */
static struct error *try_pointer(struct search *search, uint64_t offset, uint64_t pointer)
{
    if (pointer % PAGE_BYTES || pointer <= INT64_MAX || pointer >= KERNEL_IMAGE_START ||
        search->tried.count == MOST_CANDIDATES || table_find(&search->tried, &pointer, sizeof pointer))
        return NULL;
    *table_slot(&search->tried, &search->arena, &pointer, sizeof pointer) = search;
    char start[sizeof VMCOREINFO_START] = "";
    TRY(unless_absent(kernel_space_read(search->space, pointer, start, sizeof start - 1)));
    if (!string_equals(start, VMCOREINFO_START))
        return NULL;
    uint64_t text = 0;
    TRY(kernel_space_read(search->space, pointer, search->found->vmcoreinfo, PAGE_BYTES));
    error_free(vmcoreinfo_number(search->found->vmcoreinfo, "SYMBOL(_stext)", &text));
    if (text - search->image < KERNEL_IMAGE_ALIGNMENT) {
        search->found->address = pointer;
        search->found->pointer_offset = offset;
    }
    return NULL;
}

/* How many bytes from there on are variables, up to a chunk. */
static struct error *measure_variables(const struct search *search, uint64_t offset, size_t *out)
{
    for (*out = 0; *out < CHUNK_SIZE; *out += PAGE_BYTES) {
        struct page_mapping mapping;
        TRY(unless_absent(kernel_space_translate(search->space, search->image + offset + *out, &mapping)));
        if (mapping.kind != PAGE_OF_MEMORY || !mapping.is_writable)
            break;
    }
    return NULL;
}

static struct error *search_image(struct search *search, const struct image_offsets *hints)
{
    for (size_t index = 0; index < hints->count && !search->found->address; index++) {
        uint64_t offset = hints->items[index] % LARGEST_IMAGE;
        uint64_t pointer = 0;
        TRY(unless_absent(kernel_space_read(search->space, search->image + offset, &pointer, sizeof pointer)));
        TRY(try_pointer(search, offset, pointer));
    }
    uint64_t *words = arena_allocate(&search->arena, 1, CHUNK_SIZE);
    uint64_t end = smaller(LARGEST_IMAGE, KERNEL_IMAGE_END - search->image);
    for (size_t offset = 0, size = 0; offset < end && !search->found->address; offset += size ?: PAGE_BYTES) {
        TRY(measure_variables(search, offset, &size));
        TRY(unless_absent(kernel_space_read(search->space, search->image + offset, words, size)));
        for (size_t index = 0; index < size / sizeof *words && !search->found->address; index++)
            TRY(try_pointer(search, offset + index * sizeof *words, words[index]));
    }
    return NULL;
}

static struct error *search_from_cpus(struct search *search, const struct image_offsets *hints)
{
    struct stopped_machine *machine = search->space->machine;
    for (size_t index = 0; index < machine->cpu_count && !search->image; index++) {
        struct kernel_cpu cpu;
        TRY(machine->read_cpu(machine, index, &cpu));
        page_tables_of_cpu(&search->space->tables, cpu.page_table, cpu.levels);
        if (cpu.levels)
            TRY(find_image(search));
    }
    if (!search->image)
        return error_new(
            "no CPU runs a 64-bit Linux kernel: the machine has not finished booting, or has another system");
    TRY(search_image(search, hints));
    if (!search->found->address && page_tables_leave_user(&search->space->tables)) {
        search->tried = (struct table){0};
        TRY(find_image(search));
        if (search->image)
            TRY(search_image(search, hints));
    }
    if (!search->found->address)
        return error_new("the kernel has no VMCOREINFO: it has not finished booting, or was built without "
                         "CONFIG_CRASH_CORE or CONFIG_VMCORE_INFO");
    return NULL;
}

struct error *kernel_search(struct kernel_space *space, const struct image_offsets *hints, struct found_kernel *out)
{
    const char *given = space->machine->vmcoreinfo;
    struct search search = {space, .found = out};
    *out = (struct found_kernel){0};
    if (given)
        memcpy(out->vmcoreinfo, given, strnlen(given, PAGE_BYTES));
    struct error *error = given ? NULL : search_from_cpus(&search, hints);
    arena_free(&search.arena);
    return error ?: page_tables_of_kernel(&space->tables, out->vmcoreinfo);
}
