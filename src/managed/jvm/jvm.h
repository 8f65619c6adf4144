/* HotSpot. */
#pragma once

#include "managed/jvm/layout.h"
#include "managed/runtime.h"

extern const struct managed_runtime java_runtime;

/* What its `read` does once it has the layout, which must last as long as `out`. */
void jvm_read_process(struct snapshot *snapshot, const struct jvm_layout *layout, uint64_t budget,
                      struct managed_process *out);
