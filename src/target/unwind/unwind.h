/* The stack of a thread in a snapshot. */
#pragma once

#include "target/unwind/frame.h"

/* It lives in the snapshot's arena. Reads no DWARF but .debug_frame. */
struct stack unwind_thread(struct snapshot *snapshot, const struct thread *thread);
/* The same for a stack that no thread is on, from its innermost frame. */
struct stack unwind_from(struct snapshot *snapshot, struct frame frame);
