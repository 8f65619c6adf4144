/* What a thread of the VM waits for, and who has it. */
#pragma once

#include "managed/jvm/threads.h"

/* The frames of all `threads` have been read. */
struct managed_wait jvm_wait_of(struct jvm *jvm, const struct jvm_threads *threads, const struct jvm_thread *thread,
                                struct native_wait native);
