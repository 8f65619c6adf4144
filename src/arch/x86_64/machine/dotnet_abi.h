/* How .NET's data access library names the processor, and takes a thread's registers. Both come from Windows. */
#pragma once

#include "machine/registers.h"

#include <stdint.h>

enum { DOTNET_MACHINE = 0x8664, DOTNET_CONTEXT_FLAGS = 0x100003 };

/* The start of a CONTEXT. */
struct dotnet_context {
    uint64_t arguments[6];
    uint32_t flags;
    uint8_t unused[68];
    uint64_t registers[REGISTER_PC + 1]; /* by enum machine_register */
};
