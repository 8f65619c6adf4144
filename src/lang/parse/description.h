/* Where a probe description ends. It may hold the path of a module, and a function's name as Go writes it. */
#pragma once

#include <stddef.h>

/* The length of the description that starts the text: 0 if none does. */
size_t description_length(const char *text);
