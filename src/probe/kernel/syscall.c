/* The programs that the kernel calls as a system call begins and ends. */
#include "probe/call_routes.h"
#include "probe/kernel/calls.h"

u64 rt_choose_route(u64 registers, u64 routes, u64 returns_zero);
u64 rt_route_arguments(u64 scratch, u64 registers, u64 route, u64 first);

static u64 *(*const helper_task_storage)(void *map, void *task, void *value, u64 flags) = (void *)156;

/* For each thread that is under a seccomp filter, an enum call_state. */
extern u8 rt_call_states[];

enum call_state { CALL_UNKNOWN, CALL_ENTERED, CALL_OVER };
enum { RESULTS = 2 }; /* at a return, the call's own arguments follow these */
enum { CREATES = 1, LARGEST_ERRNO = 4095, NOT_PERMITTED = -1, ACCESS_DENIED = -13, NO_SUCH_CALL = -38 };

/* The kernel ignores the high half of a number. */
RT_INLINE u64 probe_of_call(u32 number, bool is_return)
{
    u64 table = RT_CONSTANT(dispatch) + (is_return ? RT_SYSCALLS * sizeof(u32) : 0);
    return number < RT_SYSCALLS ? *(u32 *)rt_at(table + number * sizeof(u32)) : 0;
}

/* Turns what the table holds into a probe. Returns the route to it, or 0 if the call has none. */
RT_INLINE u64 follow_routes(u64 *probe, u64 registers, bool returns_zero)
{
    if (!RT_CONSTANT(source_detail) || !(*probe & RT_CALL_IS_ROUTED))
        return 0;
    u64 route = rt_choose_route(registers, *probe - RT_CALL_IS_ROUTED, returns_zero);
    *probe = ((const struct rt_call_route *)rt_at(route))->probe;
    return route;
}

/* The verifier knows the type of this pointer, so loads through it need no helper. */
RT_INLINE const struct kernel_registers *saved_registers(void)
{
    return (const struct kernel_registers *)helper_task_registers(helper_typed_task());
}

RT_INLINE void copy_call_arguments(u64 *to)
{
    const struct kernel_registers *registers = saved_registers();
#pragma unroll
    for (unsigned index = 0; index < RT_CALL_ARGUMENTS; index++)
        to[index] = kernel_register(registers, register_of_system_call_argument(index));
}

RT_INLINE int fire_entry(const u64 *arguments, u32 number)
{
    u64 probe = probe_of_call(number, false);
    u64 route = follow_routes(&probe, arguments[0], false);
    u64 scratch = probe && !is_compatible_call() ? claim_for_call(arguments[0], probe) : 0;
    if (!scratch)
        return 0;
    if (RT_CONSTANT(argument_count)) {
        set_arguments(rt_scratch(scratch), 0, 0);
        copy_call_arguments(rt_scratch(scratch)->arguments);
        if (route)
            rt_route_arguments(scratch, arguments[0], route, 0);
    }
    return run(scratch, (void *)arguments);
}

int rt_on_syscall_entry(const u64 *arguments)
{
    return fire_entry(arguments, arguments[1]);
}

/* NULL if the thread has no filter. */
RT_INLINE u64 *call_state(void)
{
    void *task = helper_typed_task();
    if (!(THREAD_INFO(u64, task, syscall_work) & THREAD_WORK_SECCOMP))
        return 0;
    return helper_task_storage(rt_call_states, task, 0, CREATES);
}

/* The kernel runs a seccomp filter before the tracepoint of entry, and a call that the filter denies has only that of
 * return. So in a script that has both, this notes the calls that did enter, and the next fires for the others. */
int rt_on_paired_entry(const u64 *arguments)
{
    u64 *state = call_state();
    if (state)
        *state = CALL_ENTERED;
    return fire_entry(arguments, arguments[1]);
}

/* Just before the return. The first call that a thread is seen to end may instead have begun before tracing did, but
 * such a call has waited, and does not end with the errors that filters give. */
RT_INLINE int fire_denied_entry(const u64 *arguments)
{
    u64 *state = call_state();
    if (!state)
        return 0;
    s64 result = (s64)arguments[1];
    bool is_refusal = result == NOT_PERMITTED || result == ACCESS_DENIED || result == NO_SUCH_CALL;
    bool was_denied = *state == CALL_OVER || (*state == CALL_UNKNOWN && is_refusal);
    *state = CALL_OVER;
    return was_denied ? fire_entry(arguments, kernel_word(arguments[0] + KERNEL_REGISTERS_CALL_NUMBER)) : 0;
}

/* The start of a 32-bit program passes for the return of a 32-bit execve(), whichever call started it. */
RT_INLINE u64 probe_of_return(u32 number, u64 result)
{
    if (!is_compatible_call())
        return probe_of_call(number, true);
    return number == COMPATIBLE_CALL_EXECVE && result == 0 ? probe_of_call(NATIVE_CALL_EXECVE, true) : 0;
}

/* As the caller of a C library sees it: -1 for a failure, with the reason in errno. */
RT_INLINE int fire_return(const u64 *arguments)
{
    u64 result = arguments[1];
    u64 probe = probe_of_return(*(const u64 *)((const u8 *)saved_registers() + KERNEL_REGISTERS_CALL_NUMBER), result);
    u64 route = follow_routes(&probe, arguments[0], result == 0);
    u64 scratch = probe ? claim_for_call(arguments[0], probe) : 0;
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    if (result >= (u64)-LARGEST_ERRNO) {
        state->error_number = -result;
        result = -1;
    }
    set_arguments(state, result, result);
    if (RT_CONSTANT(argument_count) > RESULTS) {
        copy_call_arguments(state->arguments + RESULTS);
        if (route)
            rt_route_arguments(scratch, arguments[0], route, RESULTS);
    }
    return run(scratch, (void *)arguments);
}

int rt_on_syscall_return(const u64 *arguments)
{
    return fire_return(arguments);
}

/* It has the clauses of the entries too: a second program on the tracepoint would slow every call. */
int rt_on_paired_return(const u64 *arguments)
{
    fire_denied_entry(arguments);
    return fire_return(arguments);
}
