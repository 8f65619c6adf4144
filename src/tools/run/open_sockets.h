/* The kernel does not record whose a socket is, and a connection that is stuck sees no system call that would tell. */
#pragma once

#include "base/error.h"
#include "tools/targets.h"

/* D clauses that fill held_at_start[], of lib/tools/parts/connections.d, with the TCP sockets that the targets have. */
const char *open_sockets_script(const struct targets *targets, const struct warner *warner, struct arena *arena);
