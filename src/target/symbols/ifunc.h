/* An IFUNC symbol names a resolver, which picks one of several implementations when the program is loaded. This finds
 * which, and runs no code to do so. */
#pragma once

#include "target/space.h"

/* The implementation's address in the process, or 0 if it cannot be told. `resolver` is an address in the file. */
uint64_t ifunc_resolve(struct space *space, const struct module *module, uint64_t resolver);
