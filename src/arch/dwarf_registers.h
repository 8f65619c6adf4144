/* DWARF's numbers for the registers, and their names. Each processor implements it in code/dwarf_registers.c. */
#pragma once

#include "machine/registers.h"

#include <stdbool.h>

/* For a general register, or REGISTER_PC. */
enum dwarf_register dwarf_register_of(enum machine_register which);
/* The other way round, for a number below DWARF_REGISTERS. */
enum machine_register register_of_dwarf(enum dwarf_register number);
/* As the assembler writes it, without any sigil. */
const char *dwarf_register_name(enum dwarf_register number);
/* Whether a function must leave it as it found it. The stack pointer does not count. */
bool dwarf_register_is_preserved(enum dwarf_register number);
