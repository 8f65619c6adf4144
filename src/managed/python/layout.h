/* The layout of each version of CPython. */
#pragma once

#include "probe/python_layout.h"

/* NULL for a version that is not known. */
const struct python_layout *python_layout_of(unsigned major, unsigned minor);
