/* CPython, behind the interface of managed/process.h. */
#pragma once

#include "managed/process.h"

void python_read(struct snapshot *snapshot, struct managed_process *out);
