/* Looks for libraries and programs that the processes got without telling us, and warns the user of the gap. */
#pragma once

#include "engine/process/state.h"

void missed_loads_review(struct process_engine *engine);
