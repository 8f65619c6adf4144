/* Works out what an IFUNC resolver would return, by interpreting its code against the process's memory. Resolvers do
 * little but test bits in a table of CPU features. Each processor implements it in target/ifunc_resolver.c. */
#pragma once

#include "target/space.h"

/* `resolver` is an address in the file, and the result one in the process. Gives 0 on meeting a store, a call, or any
 * other instruction that resolvers do not usually have. */
uint64_t ifunc_resolver_interpret(struct space *space, const struct module *module, uint64_t resolver);
