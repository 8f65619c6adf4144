/* Retained size as a profile. A stack starts at a root, and each type in it retains those that follow. */
#pragma once

#include "consume/calls/profile.h"
#include "tools/heap/analysis.h"

/* In bytes, finished. Garbage is left out. */
void heap_retention_profile(struct heap_analysis *analysis, struct profile *out);
