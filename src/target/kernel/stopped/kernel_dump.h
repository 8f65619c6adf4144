/* A kernel's dump in ELF, as QEMU's dump-guest-memory writes it and as /proc/vmcore has it. It is not trusted. */
#pragma once

#include "target/kernel/stopped/stopped_machine.h"

/* Whether the file is a kernel's dump of any format, rather than the core of a process or something else. */
bool kernel_dump_is(const char *path);

/* `path` must outlive the result. */
MUST_CHECK struct error *kernel_dump_open(const char *path, struct stopped_machine **out);
void kernel_dump_close(struct stopped_machine *machine);
