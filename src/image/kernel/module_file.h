/* The file of a kernel module that is not loaded yet. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

struct module_function {
    const char *name;
    bool has_hook;
};

struct module_file {
    struct {
        VECTOR_OF(struct module_function);
    } functions;
    const void *types; /* its BTF, or NULL */
    size_t types_size;
};

/* Looks for NAME.ko in the working directory, and then among the modules that modprobe knows. Gives NULL if neither
 * has it. */
MUST_CHECK struct error *module_file_read(const char *name, struct arena *arena, const struct module_file **out);
/* The path of NAME.ko in the folder, or with NULL in the working directory. NULL if it is not there. */
const char *module_file_find(const char *folder, const char *name, struct arena *arena);
