#include "tools/analyze/hang/managed_wait.h"

void managed_wait_examine(struct waiter *waiter)
{
    struct wait *wait = &waiter->wait;
    const struct managed_process *runtime = waiter->runtime;
    if (!runtime || !runtime->wait || (wait->kind != WAIT_SEMAPHORE && wait->kind != WAIT_CONDITION))
        return;
    struct native_wait native = {wait->kind == WAIT_CONDITION ? NATIVE_CONDITION : NATIVE_SEMAPHORE, wait->address};
    struct managed_wait found = runtime->wait(runtime, waiter->thread, native);
    if (found.kind == MANAGED_WAIT_NONE)
        return;
    wait->object = found.object;
    wait->address = found.address;
    wait->owner = found.owner;
    if (found.kind == MANAGED_WAIT_CONDITION)
        wait->kind = WAIT_CONDITION;
    else if (found.kind == MANAGED_WAIT_JOIN)
        wait->kind = WAIT_JOIN;
    else if (found.kind == MANAGED_WAIT_TURN && (!found.owner || found.owner == waiter->thread->inner_id))
        *wait = (struct wait){WAIT_NONE};
    else if (found.owner)
        wait->kind = WAIT_MUTEX;
    else
        wait->may_be_lock = true;
    /* Its timeout only has it ask again. */
    wait->is_turn = found.kind == MANAGED_WAIT_TURN;
    wait->is_timed &= !wait->is_turn;
}
