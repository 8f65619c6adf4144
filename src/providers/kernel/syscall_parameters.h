/* The parameters of system calls: what each means, and its type in D. */
#pragma once

#include <stddef.h>

enum { SYSCALL_PARAMETERS = 6 };

struct syscall_parameter {
    const char *meaning; /* a word, such as "path" */
    const char *type;
};

struct syscall_parameters {
    const struct syscall_parameter *items[SYSCALL_PARAMETERS];
    size_t count;
};

/* Also for a name of Solaris's. A call of which nothing is known takes six longs. */
struct syscall_parameters syscall_parameters_of(const char *name);
