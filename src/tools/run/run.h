/* Runs a ready-made tool. Its script prints the results itself, as it would under fathom -s. */
#pragma once

#include "tools/run/tool.h"
#include "tools/script_run.h"

const char *tool_script(const struct tool *tool, const struct targets *targets, struct arena *arena);
/* With no target, it is for the whole machine. `output_path` is replaced, or is NULL for standard output. */
MUST_CHECK struct error *tool_run(const struct tool *tool, struct script_run *run, const char *output_path,
                                  bool as_json);
