/* The calls by which a program confines itself, takes a tracer of its own, or ends without its destructors. Each can
 * also be made through syscall(), as libseccomp does. */
#include "tools/guard/preload/allocator.h"
#include "tools/guard/preload/limits.h"
#include "tools/guard/preload/next_function.h"
#include "tools/guard/preload/pool.h"
#include "tools/guard/preload/syscall_gate.h"

#include <errno.h>
#include <sys/ptrace.h>

/* libc declares these with `...`, which on Linux passes integers in the same way. */
EXPORTED long plain_syscall(long number, long first, long second, long third, long fourth, long fifth,
                            long sixth) __asm__("syscall");
EXPORTED int plain_prctl(int option, long second, long third, long fourth, long fifth) __asm__("prctl");
EXPORTED long plain_ptrace(int request, int thread, long address, long data) __asm__("ptrace");
EXPORTED _Noreturn void _exit(int status);
long syscall(long number, ...);
int prctl(int option, ...);

DECLARE_NEXT(syscall);
DECLARE_NEXT(prctl);
DECLARE_NEXT(ptrace);
DECLARE_NEXT(_exit);

/* A filter is a thread's, but the library holds it against the whole process. */
static void expect_filter(uint64_t filter)
{
    if (filter == GUARD_NO_FILTER || !is_guarding)
        return;
    int saved = errno;
    uint64_t answer = 0;
    if (!gate_ask(GUARD_WILL_FILTER, filter, &answer))
        answer = NEED_ALL;
    if (answer & (NEED_MAP | NEED_ALLOCATOR))
        allocator_prepare_for_filter();
    if (answer & NEED_ALLOCATOR)
        allocator_keep_heap();
    gate_obey(answer);
    errno = saved;
}

/* A thread can have only one tracer. One that is not the caller takes a moment to be let go. */
static void expect_tracer(long request, long thread)
{
    enum { MOST_ROUNDS = 10000 };
    if (request != PTRACE_TRACEME && request != PTRACE_ATTACH && request != PTRACE_SEIZE)
        return;
    uint64_t is_held = is_guarding;
    for (int round = 0; round < MOST_ROUNDS && is_held; round++)
        if (!gate_ask(GUARD_LET_GO, request == PTRACE_TRACEME ? 0 : (int)thread, &is_held))
            return;
}

int plain_prctl(int option, long second, long third, long fourth, long fifth)
{
    expect_filter(guard_filter_of(SYS_prctl, option, second, third));
    return NEXT(prctl)(option, second, third, fourth, fifth);
}

long plain_ptrace(int request, int thread, long address, long data)
{
    expect_tracer(request, thread);
    return NEXT(ptrace)(request, thread, address, data);
}

void _exit(int status)
{
    pool_check(false);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

long plain_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth)
{
    switch (number) {
    case SYS_prlimit64:
        return limits_exchange((pid_t)first, (int)second, (const struct rlimit *)third, (struct rlimit *)fourth);
    case SYS_setrlimit:
        if ((first == RLIMIT_AS || first == RLIMIT_DATA) && gate_allows(NEED_SET_LIMITS))
            return limits_exchange(0, (int)first, (const struct rlimit *)second, NULL);
        break;
    case SYS_mlockall:
        return limits_lock_all((int)first);
    case SYS_exit:
    case SYS_exit_group:
        pool_check(false);
        break;
    case SYS_ptrace:
        expect_tracer(first, second);
        break;
    default:
        expect_filter(guard_filter_of(number, first, second, third));
    }
    return NEXT(syscall)(number, first, second, third, fourth, fifth, sixth);
}
