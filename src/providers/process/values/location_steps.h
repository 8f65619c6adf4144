/* Steps for a variable, from what DWARF says of its location. */
#pragma once

#include "image/dwarf/variables.h"
#include "providers/process/values/steps.h"

struct steps location_steps(const struct site_state *site, const struct variable_entry *variable, struct arena *arena);

/* Whether DWARF gives it one place in the frame for all of the function. That holds only after the prologue. */
bool location_is_fixed_in_frame(Dwarf_Die *variable);
/* The register that has it, or its first piece, at `address`, as DWARF numbers those; or -1. */
int location_register_at(Dwarf_Die *variable, uint64_t address);
/* The address of one that is in the file's data; or 0. */
uint64_t location_in_file(Dwarf_Die *variable);
