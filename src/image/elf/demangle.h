/* C++ and Rust names, as a programmer writes them. */
#pragma once

#include "base/arena.h"

/* Without parameters. Any other name is returned as it is. */
const char *demangle_name(struct arena *arena, const char *name);
/* For what std::type_info::name() gives. */
const char *demangle_type(struct arena *arena, const char *name);
