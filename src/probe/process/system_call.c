/* What a watch does just before the process makes a system call, and just after. */
#include "probe/process/process.h"

enum { PROTECT_READ = 1, PROTECT_GROWS_DOWN = 0x1000000 };
enum {
    MAP_IS_FIXED = 0x10,
    MAP_IS_ANONYMOUS = 0x20,
    MAP_IS_HUGE = 0x40000,
    REMAP_IS_FIXED = 2,
    SHARED_REMAPS = 040000
};
enum { SET_SECCOMP = 22, MODE_STRICT = 1, MODE_FILTER = 2, SET_MODE_STRICT = 0, SET_MODE_FILTER = 1 };
enum { SET_TSC = 26, TSC_FAULTS = 2, SET_DISPATCH = 59, SET_NAME = 15 };
enum {
    SHARES_MEMORY = 0x100,
    IS_VFORK = 0x4000,
    IS_THREAD = 0x10000,
    SETS_THREAD_POINTER = 0x80000,
    NEW_USERS = 0x10000000
};
enum { LIMIT_DATA = 2, LIMIT_ADDRESS_SPACE = 9 };

#define LARGEST_HEAP (UINT64_C(1) << 40)

#define ARGUMENT(index) registers[register_of_system_call_argument(index)]

struct call {
    u64 first, second, third, fourth;
    u64 thread_pointer; /* of clone() */
};

RT_INLINE struct rt_change *find_change(u64 stack_pointer)
{
    struct rt_change *changes = rt_gate()->changes;
    u64 count = RT_READ(rt_gate()->change_count);
    for (struct rt_change *change = changes; change < changes + count; change++)
        if (RT_READ(change->stack_pointer) == stack_pointer)
            return change;
    return 0;
}

/* One that is listed at the same stack pointer has ended, though no watch saw that. */
RT_INLINE struct rt_change *take_change(u64 stack_pointer)
{
    struct rt_gate *gate = rt_gate();
    struct rt_change *change = find_change(stack_pointer);
#pragma nounroll
    for (u64 index = 0; !change && index < RT_CHANGES; index++) {
        if (RT_READ(gate->changes[index].stack_pointer) ||
            __sync_val_compare_and_swap(&gate->changes[index].stack_pointer, 0, stack_pointer))
            continue;
        change = &gate->changes[index];
        for (u64 count; (count = RT_READ(gate->change_count)) <= index;)
            __sync_val_compare_and_swap(&gate->change_count, count, index + 1);
    }
    return change;
}

RT_INLINE void set_kinds(struct rt_change *change, u32 kinds)
{
    s64 lenders = (s64) !!(kinds & RT_MAY_LEND) - !!(RT_READ(change->kinds) & RT_MAY_LEND);
    s64 identities = (s64) !!(kinds & RT_CHANGES_IDENTITY) - !!(RT_READ(change->kinds) & RT_CHANGES_IDENTITY);
    RT_READ(change->kinds) = kinds;
    if (lenders)
        __sync_fetch_and_add(&rt_gate()->lenders, lenders);
    if (identities)
        __sync_fetch_and_add(&rt_gate()->identity_changes, identities);
    if (kinds & RT_CHANGES_IDENTITY)
        __sync_fetch_and_add(&rt_gate()->identity_epoch, 1);
}

/* `size` is 0 if no page becomes unreadable. */
u64 rt_list_change(const struct rt_stack_head *head, u64 start, u64 size, u64 kinds)
{
    struct rt_change *change = take_change(head->registers[REGISTER_SP]);
    if (!change && kinds & RT_MAY_LEND)
        return __sync_fetch_and_or(&rt_gate()->lenders, RT_LENT_FOR_GOOD);
    if (!change)
        return rt_restrict(head, &rt_gate()->lasting, RT_NO_READS_IN_PLACE | RT_NO_REMEMBERING);
    u64 end = start + size < start ? UINT64_MAX : start + size;
    start &= -(u64)PAGE_BYTES;
    RT_READ(change->range.start) = start;
    RT_READ(change->range.end) = size ? end : 0;
    RT_READ(change->thread) = thread_at_hand();
    set_kinds(change, kinds);
    __sync_fetch_and_add(&rt_gate()->file_epoch, (kinds & RT_MOVES_FILE) != 0);
    return size ? rt_forget_pages(start, end) : 0;
}

RT_INLINE u64 note_mapping_call(const struct rt_stack_head *head, u32 number, struct call call)
{
    u64 start = call.first;
    u64 size = call.second;
    bool moves_file = false;
    bool reaches_all = false;
    if (number == CALL_MMAP) {
        moves_file = !(call.fourth & MAP_IS_ANONYMOUS) || call.fourth & MAP_IS_HUGE;
        size = call.fourth & MAP_IS_FIXED ? size : 0;
        reaches_all = size && call.fourth & MAP_IS_HUGE;
    } else if (number == CALL_MPROTECT || number == CALL_PKEY_MPROTECT) {
        size = call.third & PROTECT_READ ? 0 : size;
        reaches_all = size && call.third & PROTECT_GROWS_DOWN;
    } else if (number == CALL_BRK) {
        size = start ? LARGEST_HEAP : 0;
    } else if (number == CALL_MREMAP) {
        moves_file = rt_find_file(start, start + 1) != RT_IS_NO_FILE;
        reaches_all = call.fourth & REMAP_IS_FIXED;
    } else if (number == CALL_SHMAT) {
        moves_file = true;
        size = 0;
        reaches_all = call.third & SHARED_REMAPS;
    } else if (number == CALL_PROCESS_MADVISE) {
        reaches_all = true;
    } else if (number == CALL_MUNMAP) {
        moves_file = rt_find_file(start, start + size) == RT_IS_FILE;
    } else if (number != CALL_MADVISE) {
        return 0;
    }
    if (reaches_all)
        return rt_list_change(head, 0, UINT64_MAX, moves_file ? RT_MOVES_FILE : 0);
    return size || moves_file ? rt_list_change(head, start, size, moves_file ? RT_MOVES_FILE : 0) : 0;
}

/* The tracer runs the filter, to learn which of our calls it allows. libseccomp tries the call with no filter first. */
RT_INLINE u64 restrictions_of_filter(u64 program)
{
    return program ? rt_call_tracer(RT_REQUEST_FILTER, 0, program, 0) & (RT_NO_SYSTEM_CALLS | RT_NO_COUNTER) : 0;
}

/* The strict mode of seccomp forbids rdtsc too. With flags it only fails. */
RT_INLINE u64 restrictions_of(u32 number, struct call call)
{
    u32 option = call.first;
    if (number == CALL_SECCOMP && option == SET_MODE_FILTER)
        return restrictions_of_filter(call.third);
    if (number == CALL_SECCOMP)
        return option == SET_MODE_STRICT && !(u32)call.second && !call.third ? RT_NO_SYSTEM_CALLS | RT_NO_COUNTER : 0;
    if (option == SET_SECCOMP && call.second == MODE_FILTER)
        return restrictions_of_filter(call.third);
    if ((option == SET_SECCOMP && call.second == MODE_STRICT) || (option == SET_DISPATCH && call.second))
        return RT_NO_SYSTEM_CALLS | RT_NO_COUNTER;
    return option == SET_TSC && call.second == TSC_FAULTS ? RT_NO_COUNTER : 0;
}

/* The C library has the kernel write a new thread's id where all its threads keep theirs. */
RT_INLINE bool makes_foreign_thread(u32 number, struct call call)
{
    if (number == CALL_ARCH_PRCTL)
        return (u32)call.first == SET_THREAD_POINTER;
    return (call.first & (SHARES_MEMORY | IS_VFORK)) == SHARES_MEMORY &&
           !(call.first & SETS_THREAD_POINTER && call.third == call.thread_pointer + rt_gate()->thread_offset);
}

RT_INLINE bool sets_memory_limit(u32 number, struct call call)
{
    u32 resource = number == CALL_SETRLIMIT ? call.first : call.second;
    return (number == CALL_SETRLIMIT || call.third) && (resource == LIMIT_ADDRESS_SPACE || resource == LIMIT_DATA);
}

RT_INLINE void note_thread(u32 number, struct call call)
{
    struct rt_gate *gate = rt_gate();
    if (makes_foreign_thread(number, call))
        RT_READ(gate->thread_offset) = RT_READ(gate->sequence_offset) = RT_READ(gate->plain_offset) = 0;
}

/* clone3() has its arguments in memory. */
RT_INLINE void note_thread_of_clone3(u64 address)
{
    struct {
        u64 flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
    } arguments;
    if (!RT_READ(rt_gate()->thread_offset))
        return;
    if (rt_read_for_watch(&arguments, address, sizeof arguments) != sizeof arguments) {
        RT_READ(rt_gate()->plain_offset) = 0;
        return;
    }
    note_thread(CALL_CLONE,
                (struct call){arguments.flags, .third = arguments.parent_tid, .thread_pointer = arguments.tls});
    if (arguments.flags & NEW_USERS)
        rt_stop_remembering(1 << RT_FACT_USER | 1 << RT_FACT_GROUP);
}

u64 rt_is_changing_identity(void)
{
    const struct rt_change *changes = rt_gate()->changes;
    u32 thread = thread_at_hand();
    for (const struct rt_change *change = changes; change < changes + RT_READ(rt_gate()->change_count); change++)
        if (thread && RT_READ(change->kinds) & RT_CHANGES_IDENTITY && change->thread == thread)
            return true;
    return false;
}

/* A new thread may get the id of one that has ended. In a new user namespace, ids change when another process says. */
RT_INLINE void note_identity_call(const struct rt_stack_head *head, u32 number, struct call call)
{
    if (number == CALL_OPEN || number == CALL_CREAT)
        rt_note_opening(call.first, number == CALL_OPEN ? call.second : RT_OPENS_TO_WRITE);
    else if (number == CALL_OPENAT || number == CALL_OPENAT2)
        rt_note_opening(call.second, number == CALL_OPENAT ? call.third : RT_OPENS_TO_WRITE);
    else if (number == CALL_SETNS || ((number == CALL_UNSHARE || number == CALL_CLONE) && call.first & NEW_USERS))
        rt_stop_remembering(1 << RT_FACT_USER | 1 << RT_FACT_GROUP);
    else if (number == CALL_CLONE || number == CALL_CLONE3 || number == CALL_VFORK)
        __sync_fetch_and_add(&rt_gate()->identity_epoch, 1);
    else if (call_sets_ids(number) || (number == CALL_PRCTL && (u32)call.first == SET_NAME))
        rt_list_change(head, 0, 0, RT_CHANGES_IDENTITY);
}

u64 rt_before_call(const struct rt_stack_head *head)
{
    const u64 *registers = head->registers;
    const struct call call = {ARGUMENT(0), ARGUMENT(1), ARGUMENT(2), ARGUMENT(3),
                              ARGUMENT(CLONE_THREAD_POINTER_ARGUMENT)};
    u32 number = registers[REGISTER_CALL_NUMBER];
    if (RT_CONSTANT(reads_names) || RT_CONSTANT(reads_ids))
        note_identity_call(head, number, call);
    if (RT_CONSTANT(parts_users) && (number == CALL_SETUID || number == CALL_SETREUID || number == CALL_SETRESUID))
        return rt_list_change(head, 0, 0, RT_CHANGES_IDENTITY | RT_SETS_USER);
    if (number == CALL_PRCTL || number == CALL_SECCOMP)
        return rt_restrict(head, &rt_gate()->lasting, restrictions_of(number, call));
    if (number == CALL_SETRLIMIT || number == CALL_PRLIMIT)
        return sets_memory_limit(number, call) ? rt_list_change(head, 0, 0, RT_SETS_LIMIT) : 0;
    if (number == CALL_MLOCKALL)
        return rt_call_tracer(RT_REQUEST_LOCKING, 0, 0, 0);
    if (number == CALL_CLONE3)
        note_thread_of_clone3(call.first);
    if (number == CALL_VFORK || number == CALL_CLONE3)
        return rt_list_change(head, 0, 0, RT_MAY_LEND);
    if (number != CALL_CLONE && number != CALL_ARCH_PRCTL)
        return RT_CONSTANT(reads_memory) ? note_mapping_call(head, number, call) : 0;
    note_thread(number, call);
    if (number != CALL_CLONE || (call.first & (SHARES_MEMORY | IS_THREAD)) != SHARES_MEMORY)
        return 0;
    return call.first & IS_VFORK ? rt_list_change(head, 0, 0, RT_MAY_LEND)
                                 : __sync_fetch_and_or(&rt_gate()->lenders, RT_LENT_FOR_GOOD);
}

/* The call of the thread whose control block this one has. A child of vfork() has its parent's. */
RT_INLINE struct rt_change *find_lender(void)
{
    struct rt_change *changes = rt_gate()->changes;
    u64 count = RT_READ(rt_gate()->change_count);
    u32 thread = thread_at_hand();
    for (struct rt_change *change = changes; change < changes + count; change++)
        if (RT_READ(change->kinds) & RT_MAY_LEND && (!thread || !change->thread || change->thread == thread))
            return change;
    return 0;
}

u64 rt_find_identity(void)
{
    const struct rt_change *lender = find_lender();
    bool is_for_good = RT_READ(rt_gate()->lenders) >= RT_LENT_FOR_GOOD;
    if (!lender && !is_for_good)
        return RT_IS_OWNER;
    s64 process = SYSCALL(GETPID, 0);
    if (process > 0)
        return process == rt_gate()->process ? RT_IS_OWNER : RT_IS_BORROWER;
    if (is_for_good || !lender->thread || !thread_at_hand())
        return RT_MAY_BE_BORROWER;
    return RT_READ(lender->kinds) & RT_HAS_LENT ? RT_IS_BORROWER : RT_IS_OWNER;
}

/* A child gets the result 0, and after vfork() it has its parent's stack pointer too. */
u64 rt_after_call(const struct rt_stack_head *head)
{
    bool may_be_child = RT_READ(rt_gate()->lenders) && !head->registers[REGISTER_RESULT];
    struct rt_change *lender = may_be_child ? find_lender() : 0;
    if (lender && lender->thread && lender->thread == thread_at_hand())
        __sync_fetch_and_or(&lender->kinds, RT_HAS_LENT);
    struct rt_change *change = find_change(head->registers[REGISTER_SP]);
    if (!change || (may_be_child && change->kinds & RT_MAY_LEND))
        return 0;
    bool sets_limit = change->kinds & RT_SETS_LIMIT;
    bool sets_user = change->kinds & RT_SETS_USER && !head->registers[REGISTER_RESULT];
    set_kinds(change, 0);
    RT_READ(change->stack_pointer) = 0;
    if (RT_CONSTANT(parts_users) && sets_user)
        return rt_call_tracer(RT_REQUEST_USER, 0, 0, 0);
    return sets_limit ? rt_call_tracer(RT_REQUEST_LIMITS, 0, 0, 0) : 0;
}
