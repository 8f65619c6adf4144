/* What CPython tells of its events. */
#pragma once

#include "managed/events.h"

extern const struct managed_events python_events;
