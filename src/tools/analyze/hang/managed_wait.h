/* Puts what a runtime knows of a wait in the place of what the C library shows. */
#pragma once

#include "tools/analyze/hang/waiter.h"

void managed_wait_examine(struct waiter *waiter);
