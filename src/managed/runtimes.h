/* Recognises runtimes that keep stacks, locks and tasks of their own, and has those read that can be. */
#pragma once

#include "managed/process.h"

/* Such as "Python"; or NULL. */
const char *managed_runtime_of(const struct snapshot *snapshot);
/* NULL if the process has no such runtime. */
const struct managed_process *managed_process_read(struct snapshot *snapshot);
