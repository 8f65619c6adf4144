/* What the process engine offers the code that it runs inside a process: see arch/x86_64/jit/support.S.
 * Nothing verifies that code, so functions here may loop and hold pointers as they like. */
#pragma once

#include "probe/gate.h"
#include "probe/mailbox.h"
#include "probe/runtime.h"

/* Gives 0 where it would take a system call. */
static u64 (*const helper_clock)(void) = (void *)5;
/* The 32 bits at that offset from the thread pointer. */
static u64 (*const helper_thread_word)(u64 offset) = (void *)RT_HELPER_THREAD_WORD;
/* Its number, in a word that is not 0. */
static u64 (*const helper_highest_bit)(u64 word) = (void *)RT_HELPER_HIGHEST_BIT;
/* The thread pointer, or 0 if nothing is read in place. */
static u64 (*const helper_reader)(void) = (void *)RT_HELPER_READER;
/* Gives RT_FORBIDDEN in the place of a call that the process may have forbidden itself. */
static s64 (*const helper_syscall)(u64 call, const u64 arguments[6]) = (void *)RT_HELPER_SYSCALL;
/* Calls `read` as a restartable sequence, with `reading` in the rt_stack_lock. Gives 0 if nothing may be read in place,
 * or if the thread was preempted or took a signal meanwhile. */
static u64 (*const helper_in_place)(u64 reading, void *read, void *context) = (void *)RT_HELPER_IN_PLACE;
/* Spins for about RT_SPIN_TIME. */
static void (*const helper_spin)(void) = (void *)RT_HELPER_SPIN;
/* Ends the firing at once, and counts it as dropped. Not for watches. */
static u64 (*const helper_abandon)(void) = (void *)RT_HELPER_ABANDON;
static u64 (*const helper_vector_word)(u64 index) = (void *)RT_HELPER_VECTOR_WORD;
/* Only if support_can_read_thread_pointer(). */
static u64 (*const helper_thread_pointer)(void) = (void *)RT_HELPER_THREAD_POINTER;

enum { RT_FORBIDDEN = -4096, RT_SPIN_TIME = 500 };

#define SYSCALL(call, ...) helper_syscall(RT_SYSTEM_##call, (const u64[6]){__VA_ARGS__})
#define RT_SECOND UINT64_C(1000000000)

RT_INLINE struct rt_gate *rt_gate(void)
{
    return (struct rt_gate *)RT_CONSTANT(gate);
}

/* The thread's id, or 0 where that would take a system call. */
RT_INLINE u64 thread_at_hand(void)
{
    u64 offset = RT_READ(rt_gate()->thread_offset);
    return offset ? helper_thread_word(offset) : 0;
}

RT_INLINE struct rt_mailbox *rt_mailbox(void)
{
    return (struct rt_mailbox *)RT_CONSTANT(mailbox);
}

RT_INLINE struct rt_stack_lock *rt_first_lock(void)
{
    return (struct rt_stack_lock *)(rt_gate() + 1);
}

RT_INLINE const struct rt_stack_lock *rt_last_lock(void)
{
    return rt_first_lock() + RT_READ(rt_gate()->lock_bits) / sizeof(struct rt_stack_lock);
}

#define RT_EACH_LOCK(lock) for (struct rt_stack_lock *lock = rt_first_lock(); (lock) <= rt_last_lock(); (lock)++)

RT_INLINE u64 *rt_readable_entry(u64 address)
{
    return &rt_gate()->readable[address / PAGE_BYTES % RT_READABLE_PAGES];
}

/* Only inside helper_in_place() does the answer stay true. */
RT_INLINE bool rt_is_readable(u64 address)
{
    return RT_READ(*rt_readable_entry(address)) == (address | (PAGE_BYTES - 1));
}

/* How long a wait has lasted: by the clock if that may be read, and otherwise by estimates. Time for which the
 * waiter was stopped does not count, since those that it waits for were stopped too. */
struct rt_wait_time {
    u64 last, elapsed;
};

RT_INLINE void rt_note_waiting(struct rt_wait_time *time, u64 estimate)
{
    u64 now = helper_clock();
    time->elapsed += now && time->last ? rt_min(now - time->last, estimate + RT_SECOND / 500) : estimate;
    time->last = now;
}

/* system_call.c: a child of vfork() borrows its parent's memory, with the gate and the thread's control block. */
enum { RT_IS_OWNER, RT_IS_BORROWER, RT_MAY_BE_BORROWER };
RT_COLD u64 rt_find_identity(void);

RT_INLINE u64 rt_identity(void)
{
    return RT_READ(rt_gate()->lenders) ? rt_find_identity() : RT_IS_OWNER;
}

/* Without `follow`, no clause runs in a borrower. */
RT_INLINE bool rt_may_be_borrower(void)
{
    return RT_CONSTANT(follows) && rt_identity() != RT_IS_OWNER;
}

/* clock_and_thread.c */
RT_COLD u64 rt_ask_thread(void);
/* To the current thread. The lowest bit is for signal 1. */
RT_COLD u64 rt_send_signals(u64 signals);

RT_INLINE u64 rt_thread(void)
{
    return (rt_may_be_borrower() ? 0 : thread_at_hand()) ?: rt_ask_thread();
}

/* mailbox_client.c: `reason` is of enum rt_watch or rt_request. The first may give RT_NO_ANSWER; the second abandons
 * the firing then. */
RT_COLD u64 rt_call_tracer(u64 reason, u64 number, u64 address, u64 size);
RT_COLD u64 rt_query(u64 reason, u64 number, u64 address, u64 size);
/* Wakes the tracer. */
u64 rt_ring(void);

/* memory.c: whether any of the range is in rt_gate.files, unless those are out of date. */
enum { RT_IS_NO_FILE, RT_IS_FILE, RT_MAY_BE_FILE };
u64 rt_find_file(u64 start, u64 end);

/* A watch has no scratch area to read into. Gives the size, or RT_FORBIDDEN or another error. */
s64 rt_read_for_watch(void *to, u64 address, u64 size);

/* scratch.c: the offset of a scratch area that was free a moment ago, or 0. RT_UNRESERVED stands for any. The second
 * gives an address. */
u64 rt_find_scratch(u64 cpu, u64 reserver);
u64 rt_find_scratch_for(struct rt_stack_head *head);

/* identity.c: the first takes a bit for each enum rt_fact, and the second the arguments of open(). */
enum { RT_OPENS_TO_WRITE = 1 };
u64 rt_stop_remembering(u64 facts);
u64 rt_note_opening(u64 path, u64 flags);

/* restriction.c */
u64 rt_restrict(const struct rt_stack_head *head, struct rt_restrictions *restrictions, u64 added);
u64 rt_forget_pages(u64 start, u64 end);

/* system_call.c */
u64 rt_list_change(const struct rt_stack_head *head, u64 start, u64 size, u64 kinds);
/* Whether this thread is in a listed call of that kind. */
u64 rt_is_changing_identity(void);
u64 rt_before_call(const struct rt_stack_head *head);
u64 rt_after_call(const struct rt_stack_head *head);
