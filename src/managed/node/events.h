/* Where things happen in Node, and what it tells of them. */
#pragma once

#include "managed/events.h"
#include "managed/sites.h"

void node_find_sites(struct managed_sites *sites);
extern const struct managed_events node_events;
