/* All of a core but the memory: the ELF headers and the notes, as the kernel lays them out. */
#pragma once

#include "base/text.h"
#include "tools/dump/core_plan.h"

/* The process must be frozen. Gives each piece its offset, and returns the size of the whole core. */
uint64_t core_headers_make(const struct snapshot *snapshot, struct pieces *pieces, struct text *out);
