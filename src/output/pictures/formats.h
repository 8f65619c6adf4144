/* Chooses a picture's format by the name of its file. A new format for stacks is a row in formats.c. */
#pragma once

#include "output/pictures/picture.h"

/* The format for stacks that the extension of `path` names, or NULL. */
picture_format *stack_format_of(const char *path);
