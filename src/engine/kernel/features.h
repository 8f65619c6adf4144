/* Whether one link can serve many sites on this kernel. The engine does without either, more slowly. */
#pragma once

#include "engine/engine.h"

bool kernel_engine_has_multi_uprobes(void);
bool kernel_engine_has_multi_kprobes(const struct kernel_offsets *offsets);
