/* Runs DWARF expressions, which say where a variable or a saved register is. They are not trusted. */
#pragma once

#include "machine/registers.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

struct registers {
    uint64_t values[DWARF_REGISTERS];
    uint32_t known; /* a bit for each */
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < DWARF_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

struct memory_reader {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t length);
    void *context;
};

/* One frame of a stopped thread, as an expression sees it. */
struct dwarf_machine {
    const struct registers *registers;
    struct memory_reader memory;
    uint64_t bias;
    uint64_t frame_address;          /* the CFA, or 0 if it is not known */
    uint64_t frame_base;             /* likewise */
    const struct registers *entered; /* what is known of the registers when the function was entered; or NULL */
    Dwarf_Attribute *attribute;      /* that the expression is from, or NULL */
};

struct location {
    enum { LOCATION_UNKNOWN, LOCATION_MEMORY, LOCATION_VALUE } kind;
    uint64_t value; /* the address, or the value itself */
};

struct location expression_run(const struct dwarf_machine *machine, const Dwarf_Op *operations, size_t count);
/* The `size` bytes, at most 8, that a location holds. */
bool location_read(const struct dwarf_machine *machine, struct location location, size_t size, uint64_t *out);
/* The register that an expression consists of, or -1. */
int expression_register(const Dwarf_Op *operations, size_t count);
