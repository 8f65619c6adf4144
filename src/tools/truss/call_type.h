/* What is captured of the calls of each name. */
#pragma once

#include "tools/truss/call.h"

size_t shape_part_count(enum shape shape);
struct call_type call_type_of(const char *name);
