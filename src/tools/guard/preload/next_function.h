/* The functions that the program would have called without the library. */
#pragma once

#include <dlfcn.h>

/* The next definition of a function. Each is looked up at the start: later, dlsym() would lose the program's
 * dlerror(), and take more stack than the caller may have. */
struct next_function {
    const char *name;
    void *address;
};

extern struct next_function __start_next_functions[], __stop_next_functions[];

#define DECLARE_NEXT(function)                                                                                         \
    __attribute__((section("next_functions"), aligned(16), used)) static struct next_function next_##function = {      \
        #function}
#define NEXT(function) ((__typeof__(function) *)(next_##function.address ?: dlsym(RTLD_NEXT, #function)))
