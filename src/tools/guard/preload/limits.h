/* Keeps the library's memory from counting against the limits that the program sets itself. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

/* `known_limit` is what gate_start() gave. */
void limits_start(uint64_t known_limit);
/* As the system call prlimit64. */
int limits_exchange(pid_t process, int resource, const struct rlimit *wanted, struct rlimit *former);
int limits_lock_all(int flags);
