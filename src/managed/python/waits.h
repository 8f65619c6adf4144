/* Which of Python's locks a thread waits for, and who has it. */
#pragma once

#include "managed/python/threads.h"

/* `thread` may be NULL, for one that Python does not know yet. */
struct managed_wait python_wait_of(struct python *python, const struct python_thread *thread,
                                   struct native_wait native);
