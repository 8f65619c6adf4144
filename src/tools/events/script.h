/* The D program of fathom events. */
#pragma once

#include "tools/targets.h"

/* `kinds` has a bit for each enum event_kind that is wanted. */
const char *events_script(unsigned kinds, const struct targets *targets, struct arena *arena);
