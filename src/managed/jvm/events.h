/* Where things happen in HotSpot, and what it tells of them. Its releases keep their symbols, which this needs. */
#pragma once

#include "managed/events.h"
#include "managed/sites.h"

void jvm_find_sites(struct managed_sites *sites);
extern const struct managed_events jvm_events;
