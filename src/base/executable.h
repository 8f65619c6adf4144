/* Finds a command's file through PATH. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

/* The file that execvp() would run for `name`, or NULL if there is none. */
const char *executable_find(const char *name, struct arena *arena);
/* Whether that file starts with #!. */
bool executable_is_script(const char *name);
