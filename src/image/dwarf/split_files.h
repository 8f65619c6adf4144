/* Finds the .dwp or .dwo file that has the rest of a unit. */
#pragma once

#include "image/dwarf/skeleton.h"
#include "image/elf/debug_file.h"

/* The result lives as long as `debug`. Each call reads the unit anew. */
MUST_CHECK struct error *split_unit_load(struct debug_file *debug, const struct skeleton *skeleton,
                                         struct joined_unit *out);
