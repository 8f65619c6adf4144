/* The commands of the prompt. */
#pragma once

#include "tools/kernel/debug/run.h"

/* What it shows is added to the text of the session's view. `line` has no newline. */
MUST_CHECK struct error *debug_command_run(struct runner *runner, const char *line);
/* Whether an empty line after this one is to repeat it. */
bool debug_command_repeats(const char *line);

/* The command that the line starts with, spelt out; or NULL. */
const char *debug_command_of(const char *line);
/* Each name in turn, and then NULL. */
const char *debug_command_name(size_t index);
