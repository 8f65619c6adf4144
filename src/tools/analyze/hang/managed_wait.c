#include "tools/analyze/hang/managed_wait.h"

static struct native_wait native_wait_of(const struct wait *wait)
{
    return (struct native_wait){wait->kind == WAIT_CONDITION   ? NATIVE_CONDITION
                                : wait->kind == WAIT_SEMAPHORE ? NATIVE_SEMAPHORE
                                : wait->kind == WAIT_NONE      ? NATIVE_NONE
                                                               : NATIVE_OTHER,
                                wait->address};
}

void managed_wait_examine(struct waiter *waiter)
{
    struct wait *wait = &waiter->wait;
    struct managed_process *runtime = waiter->runtime;
    if (!runtime || !runtime->wait)
        return;
    struct managed_wait found = runtime->wait(runtime, waiter->thread, native_wait_of(wait));
    if (found.kind == MANAGED_WAIT_NONE)
        return;
    /* The timeout of a turn only has it ask again. */
    bool is_turn = found.kind == MANAGED_WAIT_TURN;
    bool is_timed = !is_turn && (found.timing == TIMED_AS_NATIVE ? wait->is_timed : found.timing == TIMED);
    /* Only another thread can give it work, however it waits for that. */
    wait->needs_own_thread |= found.kind == MANAGED_WAIT_IDLE && found.timing == UNTIMED;
    *wait = (struct wait){.kind = WAIT_SEMAPHORE,
                          .object = found.object,
                          .address = found.address,
                          .is_timed = is_timed,
                          .needs_own_thread = wait->needs_own_thread && !is_timed,
                          .is_turn = is_turn,
                          .is_idle = found.kind == MANAGED_WAIT_IDLE,
                          .owner = found.owner};
    if (found.kind == MANAGED_WAIT_CONDITION || wait->is_idle)
        wait->kind = WAIT_CONDITION;
    else if (found.kind == MANAGED_WAIT_JOIN)
        wait->kind = WAIT_JOIN;
    else if (is_turn && (!found.owner || found.owner == waiter->thread->inner_id))
        *wait = (struct wait){WAIT_NONE, .is_turn = true};
    else if (found.owner)
        wait->kind = WAIT_MUTEX;
    else
        wait->may_be_lock = true;
}
