/* HotSpot. */
#pragma once

#include "managed/runtime.h"

extern const struct managed_runtime java_runtime;
