/* The command line of dtrace(1): runs, lists or compiles D programs. */
#pragma once

#include "cli/dtrace_flags.h"

/* Returns the status to exit with. */
int dtrace_command(int count, char **words);

/* Completes the flags' request: sets its options, and reads its scripts into `arena`. */
MUST_CHECK struct error *dtrace_prepare(struct dtrace_flags *flags, struct arena *arena);
