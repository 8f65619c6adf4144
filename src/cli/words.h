#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Appends the words of a command. White space parts them; quotes and backslashes work as in the shell, and nothing is
 * expanded. */
MUST_CHECK struct error *words_split(const char *command, struct arena *arena, struct strings *out);
