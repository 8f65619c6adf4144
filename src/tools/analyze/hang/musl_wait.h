/* Which of musl's objects a thread in futex() waits for, and who holds it. */
#pragma once

#include "tools/analyze/hang/futex.h"

/* False if the call and the memory fit none. */
bool musl_wait_examine(const struct futex *futex, struct wait *out);
