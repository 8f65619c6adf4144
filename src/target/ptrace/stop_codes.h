/* What a tracer sees of a stopped thread, and no system header names. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>

/* Why it stopped: a wait status without its low byte. */
enum { SYSCALL_STOP = SIGTRAP | 0x80, EXEC_STOP = SIGTRAP | PTRACE_EVENT_EXEC << 8 };

/* The kernel's own results, which it turns into a restart or into EINTR on the way back to the program. */
enum { RESTART_SYS = 512, RESTART_NO_HANDLER = 514, RESTART_BLOCK = 516 };
