/* Where the C library's loader looks for a library. */
#pragma once

#include "managed/events.h"
#include "managed/sites.h"

/* For the loader's own file. */
void native_loads_find_sites(struct managed_sites *sites);
extern const struct managed_events native_loads;
