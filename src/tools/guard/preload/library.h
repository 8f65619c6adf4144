/* What all parts of the guard library share. */
#pragma once

#include "tools/guard/preload/abi.h"

#define EXPORTED __attribute__((visibility("default")))
/* Other models call malloc() on a thread's first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

extern uint64_t settings[GUARD_SETTINGS];
extern struct guard_ledger *ledger;
/* Changes whenever code may have been loaded, and so may have taken the place of other code. */
extern uint32_t code_generation;

static inline void ledger_add(uint64_t *counter, int64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}
