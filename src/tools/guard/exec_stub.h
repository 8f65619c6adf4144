/* Code for the entry point of a program, which executes it afresh. Each processor implements this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Writes it at `entry`, in one write, through a process's file `mem`. The arguments and environment stay as they are.
 * `path` is the address of the file's name in the process, or 0 for /proc/self/exe. If the exec fails, the process
 * exits with 126. */
bool exec_stub_write(int memory, uint64_t entry, uint64_t path);
