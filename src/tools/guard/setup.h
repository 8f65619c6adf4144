/* The files that a guarded command needs, in a folder of their own: the library, which is part of this program, and the
 * counters. They are real files, so that descendants still find them after closing descriptors or changing user.
 *
 * The folder must stay for as long as any descendant lives. Otherwise someone else could take its name, and choose what
 * those preload. So a run that is killed leaves it behind. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "tools/guard/preload/abi.h"

struct guard_setup {
    const char *folder, *library_path, *counters_path;
    struct guard_counters *counters; /* not trusted */
    struct arena arena;
};

/* Makes the files, and sets the environment that commands will inherit. */
MUST_CHECK struct error *guard_setup_create(uint64_t sample, bool guards_underruns, struct guard_setup *out);
/* The processes that rely on the tracer to see their system calls stop making any of the library's. */
void guard_setup_stop_watching(struct guard_setup *setup);
/* Also after a failure to create. If some processes have been released (`has_released`), the library stays while any
 * has it. */
void guard_setup_remove(struct guard_setup *setup, bool has_released);
