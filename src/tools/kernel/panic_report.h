/* What fathom analyze says of a kernel's dump. */
#pragma once

#include "base/error.h"
#include "base/text.h"

MUST_CHECK struct error *panic_report(const char *path, bool wants_json, struct warner warner, struct text *out);
