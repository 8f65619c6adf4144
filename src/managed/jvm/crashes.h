/* Why a thread, or the VM, is ending. */
#pragma once

#include "managed/jvm/threads.h"

/* The thread's frames have been read, unless it is NULL: the VM has other threads than Java's. */
struct managed_crash jvm_crash_of(struct jvm *jvm, const struct jvm_thread *thread, const struct stack *stack);
/* The thread that has not caught an exception, or on which the VM is reporting a fatal error; or NULL. */
const struct thread *jvm_dying_thread(struct jvm *jvm, const struct jvm_threads *threads);
