/* Finds and makes copies of the continuation stub in a process. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* The start of the stub, if `address` lies in a copy of it; or 0. */
uint64_t continuation_stub_around(pid_t thread, uint64_t address);
/* Finds or makes a copy that stays mapped for as long as the code at `caller` does. 0 if there is no room. */
uint64_t continuation_stub_place(pid_t stopped_thread, uint64_t caller);

/* Warns of each copy in the process, which need not be stopped. `directory` is its own in /proc. */
void continuation_tell_remains(pid_t process, int directory, const struct warner *warner);
