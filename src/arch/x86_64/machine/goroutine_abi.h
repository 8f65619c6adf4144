/* The members of Go's runtime.g that compiled code, its linker and cgo rely on, and so no version moves. The first
 * member of a thread's record, runtime.m, points at the g of the thread's system stack. This header is compiled both to
 * BPF and natively. */
#pragma once

enum { GOROUTINE_STACK_END = 8, GOROUTINE_THREAD = 48, GOROUTINE_SAVED_SP = 56, GOROUTINE_SAVED_PC = 64 };
