/* Lets a short piece of work run to its end, even if the tracer is killed or stopped meanwhile. */
#pragma once

#include "base/error.h"

/* Runs `work` in a process of its own that shares our memory and descriptors, and waits for it. So whatever it puts
 * under ptrace it must also let go. Where there can be no such process, or it would not be allowed to ptrace, the
 * caller does the work itself. */
MUST_CHECK struct error *shelter_run(struct error *(*work)(void *context), void *context);
