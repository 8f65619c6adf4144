/* Finds the signs of an allocator whose calls no probe can see. */
#pragma once

#include "target/space.h"

/* The rest of a sentence about the module, such as "has Go's heap, which is not followed"; or NULL. The module must
 * have an image, with which the words live. */
const char *hidden_allocator_in(const struct module *module);
