/* Go's side of managed/tasks.h. */
#pragma once

#include "managed/go/runtime.h"
#include "managed/tasks.h"

/* The runtime's own numbers, which it never reuses. */
enum go_status {
    GO_IDLE,
    GO_RUNNABLE,
    GO_RUNNING,
    GO_IN_SYSTEM_CALL,
    GO_WAITING,
    GO_DEAD = 6,
    GO_COPYING_STACK = 8,
    GO_PREEMPTED,
    GO_LEAKED,
    GO_DEAD_EXTRA,
};

static inline struct go_runtime *go_runtime_of(const struct managed_tasks *process)
{
    return process->state;
}

static inline bool go_is_parked(const struct managed_task *goroutine)
{
    return goroutine->at.status == GO_WAITING || goroutine->at.status == GO_LEAKED;
}
