/* Node, and the V8 in it. */
#pragma once

#include "managed/runtime.h"

extern const struct managed_runtime node_runtime;
