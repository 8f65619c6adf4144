/* musl leaves no message in memory when one of its checks fails, so the calls on the stack must tell. */
#pragma once

#include "target/unwind/frame.h"

/* After abort(): what assert() printed, if that was the caller; or NULL. */
const char *musl_assertion(struct snapshot *snapshot, const struct stack *stack);

enum musl_check { MUSL_CHECK_OTHER, MUSL_CHECK_HEAP, MUSL_CHECK_STACK };

/* What the library was doing when the thread trapped or faulted in it. */
enum musl_check musl_failed_check(struct snapshot *snapshot, const struct stack *stack);
