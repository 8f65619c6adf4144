/* How to tell the processor's 64-bit system calls from its 32-bit ones. */
#pragma once

#include <linux/audit.h>

/* How seccomp and ptrace mark a 64-bit system call. */
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_X86_64

/* The numbers of two calls in the 32-bit interface. */
enum { SYS_PRCTL_32_BIT = 172, SYS_SECCOMP_32_BIT = 354 };

/* Calls that a loader makes, and that not every processor has. */
#define SYS_SET_THREAD_POINTER SYS_arch_prctl
#define SYS_OPEN_BY_PATH SYS_open
