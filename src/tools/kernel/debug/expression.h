/* D expressions at the prompt. Each is checked by the compiler's own front end, as the argument of trace() in a clause
 * whose one probe is the place where the guest has stopped. */
#pragma once

#include "tools/kernel/debug/function_entry.h"

/* `signature` is NULL where no arguments are known. The tree lives in `arena`. The error's tag is D's. */
MUST_CHECK struct error *expression_check(struct kernel_view *view, const char *text, const struct signature *signature,
                                          struct arena *arena, const struct node **out);
/* The same, for one that must be true or false. */
MUST_CHECK struct error *expression_check_condition(struct kernel_view *view, const char *text,
                                                    const struct signature *signature, struct arena *arena,
                                                    const struct node **out);
