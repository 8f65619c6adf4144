/* Every system call of the library goes through here, and is made only if no seccomp filter of the process forbids it.
 * tools/guard/forbidden_calls.c lists the calls of each need, and must agree with their callers. Nothing here changes
 * errno.
 */
#pragma once

#include "tools/guard/preload/questions.h"

#include <stdbool.h>

/* A refusal by the gate gives -EPERM. */
long gate_call(enum guard_need need, long number, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth);
/* The same for mmap(). `file` is -1 for anonymous memory. */
long gate_map(enum guard_need need, uint64_t start, uint64_t size, int protection, int flags, int file);

bool gate_allows(unsigned needs);
/* Whether a filter is known to forbid it. Other needs may be refused because nothing is known. */
bool gate_forbids(enum guard_need need);
/* Whether a filter can come without notice, by a system call that only the tracer sees. */
bool gate_is_watched(void);
/* See ANSWER_MAY_LOCK. */
bool gate_expects_locking(void);

/* Until this has succeeded, all is refused. Gives the limit that the tracer saw, in bytes, or UINT64_MAX. */
bool gate_start(uint64_t *limit);
/* False if no tracer answered. The gate obeys an answer only once it is given to gate_obey(). */
bool gate_ask(enum guard_question question, uint64_t argument, uint64_t *answer);
/* On return, no other thread is about to make a call that the answer forbids. */
void gate_obey(uint64_t answer);
void gate_after_fork(void);
