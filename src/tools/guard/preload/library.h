/* What all parts of the guard library share. */
#pragma once

#include "tools/guard/preload/abi.h"

#define EXPORTED __attribute__((visibility("default")))
/* Lets other files reach a variable as directly as the one that defines it. */
#define HIDDEN __attribute__((visibility("hidden")))
/* Other models call malloc() on a thread's first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Whether the tracer has answered the library at its start. If not, every call is passed on. */
extern HIDDEN bool is_guarding;
extern HIDDEN uint64_t settings[GUARD_SETTINGS];
/* The first points at the second until the shared file is mapped. */
extern HIDDEN struct guard_counters *counters, private_counters;
/* Changes whenever code may have been loaded, and so may have taken the place of other code. */
extern HIDDEN uint32_t code_generation;

bool libc_is_musl(void);

static inline void counter_add(uint64_t *counter, int64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}
