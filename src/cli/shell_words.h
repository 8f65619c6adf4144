/* Splits a command into words, and quotes words, as the shell does. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Appends the words of a command. White space parts them; quotes and backslashes work as in the shell, and nothing is
 * expanded. */
MUST_CHECK struct error *shell_words_split(const char *command, struct arena *arena, struct strings *out);
/* The reverse, in quotes: what to type in a shell for shell_words_split() to give these words. */
const char *shell_words_quote(const struct strings *words, struct arena *arena);
