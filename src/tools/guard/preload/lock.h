/* The library's one lock. It sleeps only where the process may call futex(). */
#pragma once

#include <stdbool.h>

void lock(void);
/* Gives up after a while. For functions that a signal handler or a child of _Fork() may call, where the holder may
 * never let go. */
bool lock_if_possible(void);
void unlock(void);
/* True in a signal handler that has interrupted the holder, where lock() would never return. */
bool lock_is_ours(void);

/* In between, the thread holds the lock, and yet other fork handlers may allocate. */
void lock_before_fork(void);
void lock_after_fork(void);
