#include "engine/process/follow/mailbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool advance(struct rt_call *shared, uint32_t state, enum rt_call_phase from, enum rt_call_phase to)
{
    uint32_t round = state - state % RT_CALL_ROUND;
    return __atomic_compare_exchange_n(&shared->state, &(uint32_t){round + from}, round + to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_RELAXED);
}

bool mailbox_peek(const struct rt_call *shared, struct rt_call *call)
{
    uint32_t state = __atomic_load_n(&shared->state, __ATOMIC_ACQUIRE);
    if (state % RT_CALL_ROUND != RT_CALL_WAITING)
        return false;
    *call = *shared;
    call->state = state;
    return true;
}

bool mailbox_take(struct rt_call *shared, const struct rt_call *call)
{
    return advance(shared, call->state, RT_CALL_WAITING, RT_CALL_TAKEN);
}

void mailbox_answer(struct rt_call *shared, const struct rt_call *call, uint64_t answer)
{
    bool has_answer = call->reason >= RT_REQUEST_FILTER;
    if (shared->state != call->state + RT_CALL_TAKEN - RT_CALL_WAITING)
        return;
    if (has_answer)
        shared->answer = answer;
    if (advance(shared, call->state, RT_CALL_TAKEN, has_answer ? RT_CALL_ANSWERED : RT_CALL_ROUND))
        syscall(SYS_futex, &shared->state, FUTEX_WAKE, INT32_MAX);
}

void mailbox_ring(struct rt_mailbox *mailbox)
{
    __atomic_fetch_add(&mailbox->rings, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &mailbox->rings, FUTEX_WAKE, INT32_MAX);
}

void mailbox_start_polling(struct rt_mailbox *mailbox)
{
    __atomic_store_n(&mailbox->needs_polling, true, __ATOMIC_SEQ_CST);
    mailbox_ring(mailbox);
}

void mailbox_free_forsaken(struct rt_mailbox *mailbox, uint32_t *states)
{
    for (unsigned index = 0; index < RT_CALLS; index++) {
        uint32_t state = __atomic_load_n(&mailbox->calls[index].state, __ATOMIC_ACQUIRE);
        if (state == states[index])
            advance(&mailbox->calls[index], state, RT_CALL_ANSWERED, RT_CALL_ROUND);
        states[index] = state;
    }
}

void mailbox_close(struct rt_mailbox *mailbox)
{
    __atomic_store_n(&mailbox->attendance, RT_UNATTENDED, __ATOMIC_SEQ_CST);
    for (struct rt_call *call = mailbox->calls; call < mailbox->calls + RT_CALLS; call++)
        if (call->state % RT_CALL_ROUND)
            syscall(SYS_futex, &call->state, FUTEX_WAKE, INT32_MAX);
}
