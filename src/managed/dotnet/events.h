/* What .NET tells of its events. Its runtime is stripped, but has a stream of its own for them, EventPipe. */
#pragma once

#include "managed/events.h"
#include "managed/sites.h"

void dotnet_find_sites(struct managed_sites *sites);
extern const struct managed_events dotnet_events;
