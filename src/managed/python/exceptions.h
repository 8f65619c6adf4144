/* Python's exceptions in a snapshot. No code is run, so a message is made from the exception's arguments. */
#pragma once

#include "managed/python/threads.h"

/* With its causes. NULL if the object is no exception. */
const struct managed_exception *python_exception(struct python *python, uint64_t object);
/* The one that the thread is raising; or NULL. */
const struct managed_exception *python_exception_in_flight(struct python *python, const struct python_thread *thread);
