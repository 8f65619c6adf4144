/* A Throwable, with its trace and its causes. */
#pragma once

#include "managed/jvm/methods.h"

/* NULL if the object is none. */
const struct managed_exception *jvm_exception_at(struct jvm *jvm, uint64_t object);
