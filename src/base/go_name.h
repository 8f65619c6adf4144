/* The parts of a Go function's name that look like wildcards, and are none. */
#pragma once

#include <stddef.h>

/* The length of the type arguments that start the text, [...] or [go.shape.int]; or 0. */
size_t go_type_arguments_length(const char *text);
/* The same, or that of the start of a pointer receiver, as in main.(*T).Get. */
size_t go_literal_length(const char *text);
