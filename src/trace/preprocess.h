#pragma once

#include "base/error.h"
#include "lang/options.h"
#include "lang/script.h"

/* The most bytes in a script, before cpp and after. */
enum { SCRIPT_SIZE_LIMIT = 16 << 20 };

/* Replaces the text of a script from a file with what cpp makes of it, in `arena`. The line markers in it lead back to
 * the file. cpp writes its own complaints to standard error. */
MUST_CHECK struct error *preprocess(struct script *script, const struct options *options, struct arena *arena);
