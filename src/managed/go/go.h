/* Go, behind the interface of managed/runtime.h. */
#pragma once

#include "managed/runtime.h"

extern const struct managed_runtime go_language;
