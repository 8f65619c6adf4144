/* Finds where a compiler has copied a program's own allocator into its callers, so that no call is made. */
#pragma once

#include "target/space.h"

/* The name of a function that allocates and has such a copy, or NULL. Without DWARF this is a guess. */
const char *inlined_allocator_in(const struct module *module);
