/* Answers a process that has loaded a library, has forked, or is about to exec or confine itself: see probe/mailbox.h.
 *
 * Any of the processes can write anything in a call, so the caller must be shown to have our memory already. */
#pragma once

#include "engine/process/state.h"

void mailbox_serve(struct process_engine *engine);
