/* Where things happen in CPython. lib/scripts/python-state.d says what the arguments are. */
#pragma once

#include "managed/sites.h"

void python_find_sites(struct managed_sites *sites);
