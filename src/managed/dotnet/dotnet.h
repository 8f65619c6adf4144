/* .NET 8 to 10.
 *
 * Stacks are unwound by the runtime's own tables of code (code_map.h), in probes too. All that drifts between builds,
 * such as names, threads, locks and the collector's state, is asked of the library that each build ships for debuggers
 * (dac.h). */
#pragma once

#include "managed/runtime.h"

extern const struct managed_runtime dotnet_runtime;
