/* The names by which others know the probes of the allocator provider. */
#pragma once

#include "providers/scope.h"

/* The function of the probes in code that a jump through a pointer may reach. */
#define ALLOCATOR_GUESSED "guessed"
