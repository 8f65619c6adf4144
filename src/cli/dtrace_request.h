/* From the flags of dtrace(1) to a request for a trace. */
#pragma once

#include "cli/dtrace_flags.h"

/* Completes the flags' request: sets its options, and reads its scripts into `arena`. */
MUST_CHECK struct error *dtrace_prepare(struct dtrace_flags *flags, struct arena *arena);
/* Under errtags, every fault in a script has a tag. NULL stays NULL. */
MUST_CHECK struct error *with_some_tag(struct error *error);
