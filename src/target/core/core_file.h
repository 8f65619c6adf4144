/* A snapshot from a core file: the kernel's, gcore's or ours. */
#pragma once

#include "target/snapshot.h"

/* The files that it names are looked for under `root`, which is "" for this machine's. A core that is cut short or
 * damaged gives what can be had, and the snapshot's problems say what is missing. */
MUST_CHECK struct error *core_file_open(const char *path, const char *root, struct snapshot **out);
