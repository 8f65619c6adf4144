#include "tools/guard/preload/lock.h"

#include "machine/ordering.h"
#include "machine/preload.h"
#include "tools/guard/preload/library.h"
#include "tools/guard/preload/syscall_gate.h"

#include <linux/futex.h>
#include <time.h>

enum { FREE, HELD, CONTENDED };
enum { SPINS = 100, PATIENT_SPINS = 1 << 24 /* a tenth of a second or more */ };

static uint32_t word;
static THREAD_LOCAL volatile bool is_ours, is_forking;

void lock(void)
{
    /* A filter may come while a thread sleeps, and forbid the call that would wake it. */
    static const struct timespec patience = {.tv_nsec = 10000000};
    if (is_forking)
        return;
    is_ours = true;
    for (int spin = 0; spin < SPINS; spin++) {
        if (__atomic_compare_exchange_n(&word, &(uint32_t){FREE}, HELD, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return;
        spin_pause();
    }
    while (__atomic_exchange_n(&word, CONTENDED, __ATOMIC_ACQUIRE) != FREE)
        gate_call(NEED_WAIT, SYS_futex, (uint64_t)&word, FUTEX_WAIT_PRIVATE, CONTENDED, (uint64_t)&patience);
}

bool lock_if_possible(void)
{
    if (lock_is_ours())
        return false;
    is_ours = true;
    for (int spin = 0; spin < PATIENT_SPINS && !is_forking; spin++) {
        if (__atomic_compare_exchange_n(&word, &(uint32_t){FREE}, HELD, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
        spin_pause();
    }
    is_ours = is_forking;
    return is_forking;
}

void unlock(void)
{
    if (is_forking)
        return;
    if (__atomic_exchange_n(&word, FREE, __ATOMIC_RELEASE) == CONTENDED)
        gate_call(NEED_WAIT, SYS_futex, (uint64_t)&word, FUTEX_WAKE_PRIVATE, 1, 0);
    is_ours = false;
}

bool lock_is_ours(void)
{
    return is_ours && !is_forking;
}

void lock_before_fork(void)
{
    if (is_ours)
        return;
    lock();
    is_forking = true;
}

void lock_after_fork(void)
{
    if (!is_forking)
        return;
    is_forking = false;
    unlock();
}
