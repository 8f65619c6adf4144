/* The tracer's side of probe/common/jvm.c. */
#pragma once

#include "managed/runtime.h"

extern const struct managed_jit jvm_jit;
