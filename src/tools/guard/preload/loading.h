/* Code that is loaded late may install a seccomp filter by a bare system call, so the tracer must look at it before it
 * runs. The loader allocates between mapping a library and initialising it, and that is when the tracer is asked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void loading_start(void);
/* For the library's dlopen() and dlmopen(), which are in assembly. Returns the function that they should jump to. */
void *loading_begin(bool has_namespace);
/* For each allocation of a thread that has called dlopen(). False once the caller is no longer the loader. */
bool loading_goes_on(uint64_t return_address);
