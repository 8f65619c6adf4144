/* The calls that are under way when tracing begins. They fire no probe until they return, which may be never. */
#pragma once

#include "tools/targets.h"
#include "tools/truss/pairing.h"
#include "tools/truss/selection.h"

/* As /proc has it now. `selector` is that of the targets, resolved. */
bool under_way_is_target(const struct targets *targets, const struct selector *selector, pid_t id);
/* Gives the pairing each thread of the targets that sleeps in one of the calls. It stops no thread. */
void under_way_find(const struct targets *targets, const struct selector *selector,
                    const struct call_selection *selection, struct pairing *pairing);
