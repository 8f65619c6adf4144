/* A program that has just been executed under `fathom guard`, and is stopped before its first instruction. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Fails, with the cause, unless it will load the library and use its malloc(). If the library or ptrace would make the
 * program fail or complain, this also takes the library out of its LD_PRELOAD, and sets `*should_leave`: let it go. */
MUST_CHECK struct error *guard_exec_check(pid_t id, const char *library_path, bool *should_leave);

/* The kernel gives a set-uid program no rights if its tracer has none. For such a program this returns true, and the
 * first thing that it does is to repeat its exec: let it go before that. */
bool guard_exec_repeat_for_privileges(pid_t id);
