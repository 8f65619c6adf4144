/* The prompt of fathom kernel debug: it takes commands from files, and then from standard input. */
#pragma once

#include "lang/script.h"
#include "tools/kernel/stopped_target.h"

MUST_CHECK struct error *debug_prompt_read_files(const struct strings *paths, struct arena *arena, struct scripts *out);

/* Returns at `quit`, at the end of the input, or when a signal ends the session. At a terminal a command that fails is
 * only reported. Elsewhere it is the last, since those that follow count on it. */
MUST_CHECK struct error *debug_prompt_run(struct stopped_target *target, const struct strings *module_folders,
                                          const struct scripts *files);
