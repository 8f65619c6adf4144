/* The codes of ptrace stops that no system header names. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>

/* Why it stopped: a wait status without its low byte. */
enum { SYSCALL_STOP = SIGTRAP | 0x80, EXEC_STOP = SIGTRAP | PTRACE_EVENT_EXEC << 8 };
