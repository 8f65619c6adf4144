/* Reads pprof's format, as Fathom and others write it. An inlined function counts as the one that it is inlined in, as
 * it does in the other formats. */
#pragma once

#include "tools/profile/saved_stacks.h"

/* The bytes are gzipped. */
MUST_CHECK struct error *saved_profile_read_pprof(const struct text *bytes, struct saved_profile *out);
