/* Starts a command under ptrace and brings it to the point at which it is held. If either step fails, the caller must
 * kill and reap the child. */
#pragma once

#include "target/space.h"

#include <sys/resource.h>
#include <sys/types.h>

/* Leaves the child stopped just after its exec. Sets `*child` as soon as there is one. */
MUST_CHECK struct error *launch_start(char *const *arguments, const struct rlimit *descriptor_limit, pid_t *child);

/* Runs the child until its libraries are relocated, and refreshes `space`. `directory` is the child's in /proc. */
MUST_CHECK struct error *launch_advance(pid_t child, int directory, struct space *space);

/* Runs a held child until it is just after its next exec. */
MUST_CHECK struct error *launch_await_exec(pid_t child);
