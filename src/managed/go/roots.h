/* Where the marking of Go's heap starts. */
#pragma once

#include "managed/go/marking.h"

void go_roots_scan_goroutine(struct go_marking *marking, const struct go_goroutine *goroutine);
/* All the others: the scheduler, the threads, the program's variables, and finalizers. */
void go_roots_scan_rest(struct go_marking *marking);
