#include "target/kernel/stopped/kernel_space.h"

#include <errno.h>
#include <inttypes.h>

enum { LARGEST_TABLE = 256 << 20 };

struct table_reading {
    struct stopped_machine *machine;
    struct error **error;
};

static bool read_table(const void *context, uint64_t address, void *out, size_t size)
{
    const struct table_reading *reading = context;
    *reading->error = reading->machine->read_physical(reading->machine, address, out, size);
    return !*reading->error;
}

struct error *kernel_space_translate(const struct kernel_space *space, uint64_t address, struct page_mapping *out)
{
    struct error *error = NULL;
    struct page_tables tables = space->tables;
    tables.read = read_table;
    tables.context = &(struct table_reading){space->machine, &error};
    *out = page_tables_translate(&tables, address);
    return error;
}

/* Pages that follow each other are read together, which a stub does much faster. */
struct error *kernel_space_read(const struct kernel_space *space, uint64_t address, void *out, size_t size)
{
    uint64_t physical = 0;
    size_t start = 0;
    for (size_t done = 0; done < size; done += PAGE_BYTES - (address + done) % PAGE_BYTES) {
        struct page_mapping mapping;
        TRY(kernel_space_translate(space, address + done, &mapping));
        if (mapping.kind != PAGE_OF_MEMORY)
            return error_numbered(EFAULT, error_new("0x%" PRIx64 " %s", address + done,
                                                    mapping.kind == PAGE_OF_DEVICE
                                                        ? "belongs to a device, which a read could disturb"
                                                        : "is not mapped"));
        if (done && mapping.physical == physical + (done - start))
            continue;
        if (done)
            TRY(space->machine->read_physical(space->machine, physical, (uint8_t *)out + start, done - start));
        physical = mapping.physical;
        start = done;
    }
    return size ? space->machine->read_physical(space->machine, physical, (uint8_t *)out + start, size - start) : NULL;
}

struct error *kernel_space_copy(const struct kernel_space *space, uint64_t address, uint64_t size, struct text *out)
{
    if (size > LARGEST_TABLE)
        return error_numbered(EFAULT,
                              error_new("the table at 0x%" PRIx64 " claims to have %" PRIu64 " bytes", address, size));
    text_repeat(out, '\0', size);
    return kernel_space_read(space, address, out->bytes, size);
}
