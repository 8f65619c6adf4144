/* Where the marking of Go's heap starts. */
#pragma once

#include "managed/go/marking.h"

void go_roots_scan_goroutine(struct go_marking *marking, const struct managed_task *goroutine);
/* All the others: the scheduler, the threads, the program's variables, and finalizers. */
void go_roots_scan_rest(struct go_marking *marking);

/* As it starts, the runtime makes masks with a bit for each word of a module's variables. These are their addresses, or
 * 0. */
struct go_masks {
    uint64_t data, bss;
};

struct go_masks go_roots_masks(const struct go_runtime *runtime, const struct module *module,
                               const struct go_module *tables);
