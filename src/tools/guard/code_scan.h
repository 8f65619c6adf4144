/* Finds the processes that can install a seccomp filter without the guard library's knowledge. */
#pragma once

#include "base/table.h"

#include <stdbool.h>
#include <sys/types.h>

/* Which files have such code. A zeroed one is empty. */
struct bare_call_cache {
    struct table files;
    struct arena arena;
};

struct code_scan {
    bool is_unknown;
    bool has_bare_calls; /* code that the library does not replace may call seccomp() or prctl() */
    bool locks_all;      /* a module imports mlockall() */
};

/* Of a stopped thread's process. */
struct code_scan code_scan_process(pid_t thread, struct bare_call_cache *cache);
