/* The stack of a thread in a snapshot. */
#pragma once

#include "target/unwind/frame.h"

/* It lives in the snapshot's arena. Reads no DWARF. */
struct stack unwind_thread(struct snapshot *snapshot, const struct thread *thread);
