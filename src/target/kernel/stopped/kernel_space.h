/* The virtual memory of a stopped machine. The page tables are walked here and not by the stub, which would read a
 * device's registers, and which knows only the tables that a CPU has at the moment. */
#pragma once

#include "target/kernel/page_tables.h"
#include "target/kernel/stopped/stopped_machine.h"

struct kernel_space {
    struct stopped_machine *machine;
    struct page_tables tables; /* their `read` and `context` need not be set */
};

MUST_CHECK struct error *kernel_space_translate(const struct kernel_space *space, uint64_t address,
                                                struct page_mapping *out);
/* Reads all or fails. The error's number is EFAULT for an address that is not mapped, or is a device's. */
MUST_CHECK struct error *kernel_space_read(const struct kernel_space *space, uint64_t address, void *out, size_t size);
/* The same, into a text that is empty. A size that is beyond any table of a kernel is refused as damage. */
MUST_CHECK struct error *kernel_space_copy(const struct kernel_space *space, uint64_t address, uint64_t size,
                                           struct text *out);
