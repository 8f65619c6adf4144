/* Recognises runtimes that keep locks and tasks of their own, which the waits of their threads do not show. */
#pragma once

#include "target/snapshot.h"

/* Such as "Python"; or NULL. */
const char *managed_runtime_of(const struct snapshot *snapshot);
