/* Stands in for libdebuginfod, which needs curl, TLS and the machine's name services, by running debuginfod_helper.c.
 */
#pragma once

#include "portable/libraries.h"

/* The library's functions. NULL if the machine lacks it, or cannot run the helper. */
const struct built_in_symbol *debuginfod_stand_in(void);
