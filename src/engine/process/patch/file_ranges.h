/* Tells the probes in a process which of its mappings are of files. Another process can truncate a file, so those
 * are never read in place: see rt_gate.files. */
#pragma once

#include "engine/process/state.h"

/* Does nothing if the list is up to date, or is just changing. */
void file_ranges_list(const struct tracee *tracee);
/* The same, for the processes that have asked. Call it often. */
void file_ranges_serve(struct process_engine *engine);
