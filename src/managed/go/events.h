/* Where things happen in Go's runtime, and what it tells of them. */
#pragma once

#include "managed/events.h"
#include "managed/sites.h"

void go_find_sites(struct managed_sites *sites);
extern const struct managed_events go_events;
