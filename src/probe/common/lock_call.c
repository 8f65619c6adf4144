/* Follows a thread through a call to a lock function of its C library: see machine/lock_calls.h.
 *
 * Each probe has a slot of its own for each thread that is in such a call. One is enough, since a signal handler may
 * not take these locks. A thread that is cancelled or killed in the call leaves its slot taken, so when there is none
 * free, one is taken over, and its firing is counted as dropped. */
#include "probe/runtime.h"

#include "machine/lock_calls.h"

enum { SLOTS_TRIED = 8, HAS_SPUN = 1 << 8, HAS_BLOCKED = 1 << 9 };
enum { BUSY = 16, TIMED_OUT = 110, OWNER_DIED = 130 };
enum { FUTEX_OPERATION = 0x7f, FUTEX_WAITS = 1 << 0 | 1 << 6 | 1 << 9 | 1 << 13 };

_Static_assert(REGISTER_ZERO < (int)LOCK_REGISTER_ADDRESS, "those places must be free");

RT_INLINE u64 slot_for(u64 key, u64 attempt)
{
    return RT_CONSTANT(lock_calls) + ((key >> 32) + attempt) % RT_LOCK_CALLS * sizeof(struct rt_lock_call);
}

RT_INLINE struct rt_lock_call *call_at(u64 offset)
{
    return rt_aligned(offset);
}

RT_INLINE u64 find_call(u64 key)
{
    for (unsigned attempt = 0; attempt < SLOTS_TRIED; attempt++)
        if (RT_READ(call_at(slot_for(key, attempt))->key) == key)
            return slot_for(key, attempt);
    return 0;
}

RT_INLINE u64 take_slot(u64 scratch, u64 key)
{
    for (unsigned attempt = 0; attempt < SLOTS_TRIED; attempt++)
        if (__sync_val_compare_and_swap(&call_at(slot_for(key, attempt))->key, 0, key) == 0)
            return slot_for(key, attempt);
    rt_drop(scratch, RT_DROP_FIRING);
    RT_READ(call_at(slot_for(key, 0))->key) = key;
    return slot_for(key, 0);
}

/* Whether a mutex is held more than once, or an rwlock by a writer. */
RT_INLINE u64 manner_of(u64 scratch, u64 lock, u64 traits)
{
    if (traits & LOCK_IS_SHARED && !(traits & LOCK_UNLOCKS))
        return (traits & LOCK_WRITES) != 0;
    if (RT_CONSTANT(argument_count) < 2)
        return 0;
    if (traits & LOCK_IS_SHARED)
        return traits & LOCK_OF_MUSL ? (rt_user_word(scratch, lock, 4) & MUSL_RWLOCK_WRITTEN) == MUSL_RWLOCK_WRITTEN
                                     : rt_user_word(scratch, lock + GLIBC_RWLOCK_WRITER, 4) != 0;
    return traits & LOCK_OF_MUSL ? rt_user_word(scratch, lock + MUSL_MUTEX_DEPTH, 4) > 0
                                 : rt_user_word(scratch, lock + GLIBC_MUTEX_DEPTH, 4) > 1;
}

RT_INLINE u64 fire(u64 scratch, u64 lock, u64 manner, u64 outcome)
{
    u64 *registers = rt_scratch(scratch)->registers;
    registers[LOCK_REGISTER_ADDRESS] = lock;
    registers[LOCK_REGISTER_MANNER] = manner;
    registers[LOCK_REGISTER_OUTCOME] = outcome;
    return true;
}

/* One lock function may use another, and only the outer one counts. */
RT_INLINE void enter(u64 scratch, u64 key, u64 lock, u64 traits)
{
    u64 stack_pointer = rt_scratch(scratch)->registers[REGISTER_SP];
    u64 known = find_call(key);
    if (known && call_at(known)->lock == lock && call_at(known)->stack_pointer >= stack_pointer)
        return;
    struct rt_lock_call *call = call_at(known ?: take_slot(scratch, key));
    call->lock = lock;
    call->stack_pointer = stack_pointer;
    call->traits = traits;
}

RT_INLINE u64 spin(u64 scratch, struct rt_lock_call *call, u64 event)
{
    if (call->traits & (HAS_SPUN | HAS_BLOCKED))
        return false;
    call->traits |= HAS_SPUN;
    return event == LOCK_SPIN && fire(scratch, call->lock, 0, 0);
}

RT_INLINE u64 block(u64 scratch, struct rt_lock_call *call, u64 event, u64 step)
{
    const u64 *registers = rt_scratch(scratch)->registers;
    u64 traits = call->traits;
    u64 operation = registers[register_of_system_call_argument(1)] & FUTEX_OPERATION;
    u64 word = registers[step == LOCK_ASKS ? register_of_system_call_argument(0) : register_of_argument(0)];
    if (traits & HAS_BLOCKED || word - call->lock >= (traits & LOCK_IS_SHARED ? RWLOCK_BYTES : MUTEX_BYTES) ||
        (step == LOCK_ASKS && (operation >= 32 || !(FUTEX_WAITS >> operation & 1))))
        return false;
    call->traits |= HAS_BLOCKED;
    return (event == LOCK_BLOCK || (event == LOCK_SPUN && traits & HAS_SPUN)) &&
           fire(scratch, call->lock, (traits & LOCK_WRITES) != 0, false);
}

RT_INLINE u64 leave(u64 scratch, struct rt_lock_call *call, u64 event)
{
    const u64 *registers = rt_scratch(scratch)->registers;
    if (registers[REGISTER_SP] != call->stack_pointer)
        return false;
    u64 lock = call->lock;
    u64 traits = call->traits;
    order_stores();
    RT_READ(call->key) = 0;

    u32 result = registers[REGISTER_RESULT];
    bool has_lock = result == 0 || result == OWNER_DIED || (traits & LOCK_AWAITS_CONDITION && result == TIMED_OUT);
    u64 writes = (traits & LOCK_WRITES) != 0;
    if (event == LOCK_ACQUIRE)
        return has_lock && fire(scratch, lock, manner_of(scratch, lock, traits), true);
    if (event == LOCK_ERROR)
        return result != 0 && !(traits & LOCK_HAS_NO_ERRNO) && !(traits & LOCK_TRIES && result == BUSY) &&
               fire(scratch, lock, writes, result);
    bool is_due = (event == LOCK_BLOCKED && traits & HAS_BLOCKED) ||
                  (event == LOCK_SPUN && (traits & (HAS_SPUN | HAS_BLOCKED)) == HAS_SPUN);
    return is_due && fire(scratch, lock, writes, has_lock);
}

/* For a site whose condition is RT_IF_LOCK_EVENT. */
u64 rt_lock_site_applies(u64 scratch, u64 offset)
{
    const struct rt_site *site = rt_at(offset);
    const u64 *registers = rt_scratch(scratch)->registers;
    u64 step = site->condition_code & 0xf;
    u64 event = site->condition_code >> 4;
    u64 traits = site->function_size;
    u64 lock = traits & LOCK_AWAITS_CONDITION ? registers[register_of_argument(1)] : registers[register_of_argument(0)];
    if (event == LOCK_RELEASE)
        return fire(scratch, lock, manner_of(scratch, lock, traits), true);

    u64 key = (rt_tid(scratch) << 32 | site->probe) * 0x9e3779b97f4a7c15;
    if (step == LOCK_ENTERS) {
        enter(scratch, key, lock, traits);
        return false;
    }
    u64 known = find_call(key);
    if (!known)
        return false;
    return step == LOCK_LEAVES  ? leave(scratch, call_at(known), event)
           : step == LOCK_SPINS ? spin(scratch, call_at(known), event)
                                : block(scratch, call_at(known), event, step);
}
