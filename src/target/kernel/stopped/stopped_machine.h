/* A machine that does not run while it is read: a guest behind QEMU's stub, or a dump. Nothing here can write. */
#pragma once

#include "base/error.h"
#include "target/kernel/stopped/kernel_cpu.h"

struct stopped_machine {
    /* The error's number is EFAULT if there is no such memory. Any other error is final. */
    struct error *(*read_physical)(struct stopped_machine *machine, uint64_t address, void *out, size_t size);
    struct error *(*read_cpu)(struct stopped_machine *machine, size_t index, struct kernel_cpu *out);
    size_t cpu_count;
    const char *vmcoreinfo; /* if it comes with one; otherwise NULL */
    bool is_dump;
};
