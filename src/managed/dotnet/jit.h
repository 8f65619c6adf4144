/* The tracer's side of probe/common/dotnet.c. */
#pragma once

#include "managed/runtime.h"

extern const struct managed_jit dotnet_jit;
