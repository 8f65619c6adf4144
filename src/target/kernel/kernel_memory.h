/* Reads the running kernel's memory: from /proc/kcore, or through BPF in a kernel that was built without that file.
 * A kernel that has the file and refuses it is not asked in another way. Nothing here can write. */
#pragma once

#include "base/error.h"

struct kernel_image;
struct kernel_memory;

/* `kernel` must outlive the result. */
MUST_CHECK struct error *kernel_memory_open(struct kernel_image *kernel, struct kernel_memory **out);
void kernel_memory_close(struct kernel_memory **memory);

/* Reads all or fails. The error's number is EFAULT for an address that is not mapped, or is a device's. */
MUST_CHECK struct error *kernel_memory_read(struct kernel_memory *memory, uint64_t address, void *out, size_t size);
