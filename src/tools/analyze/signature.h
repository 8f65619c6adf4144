/* A short text that is the same for every occurrence of one bug, by which to find duplicates. */
#pragma once

#include "tools/analyze/analysis.h"

/* Made of the verdict and the program's own innermost functions. It does not depend on addresses, ids, the depth of a
 * recursion, the C library, or which debug files are at hand. NULL if nothing is known to be wrong. */
const char *signature_of(const struct analysis *analysis);
