/* A linker describes all the stubs of a PLT by one DWARF expression, which depends on the pc. This evaluates it ahead
 * of time. Each processor implements it in code/plt_frame.c. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* From the address that was asked about up to `end`, the CFA is the stack pointer plus `offset`. */
struct plt_frame {
    int32_t offset;
    uint64_t end;
};

/* False if the expression for the CFA is not that of a PLT. */
bool plt_frame_at(const Dwarf_Op *cfa, size_t count, uint64_t address, struct plt_frame *out);
