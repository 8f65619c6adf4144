/* Which system calls --calls chooses. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "providers/kernel/syscall_names.h"

#include <stdbool.h>

struct call_selection {
    bool has[SYSCALL_NUMBERS];
};

MUST_CHECK struct error *call_selection_read(const struct strings *lists, struct call_selection *out);
