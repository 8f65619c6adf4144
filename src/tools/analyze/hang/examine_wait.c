#include "tools/analyze/hang/examine_wait.h"

#include "arch/code_patterns.h"
#include "tools/analyze/hang/futex_wait.h"
#include "tools/analyze/hang/kernel_wait.h"

#include <sys/syscall.h>

/* A timed call that was once stopped goes on as restart_syscall(), but the code before it still names the real one. */
static long original_call(struct snapshot *snapshot, const struct thread *thread)
{
    enum { REACH = 48 };
    static const long restartable[] = {SYS_futex, SYS_poll, SYS_clock_nanosleep, SYS_nanosleep};
    for (uint64_t back = SYSTEM_CALL_LENGTH + SET_CALL_NUMBER_LENGTH; back < REACH; back++) {
        uint8_t code[SET_CALL_NUMBER_LENGTH];
        if (!snapshot_read(snapshot, thread_pc(&thread->registers) - back, code, sizeof code))
            continue;
        for (size_t index = 0; index < COUNT_OF(restartable); index++)
            if (code_sets_call_number(code, restartable[index]))
                return restartable[index];
    }
    return SYS_restart_syscall;
}

struct wait examine_wait(struct snapshot *snapshot, const struct thread *thread, const struct stack *stack)
{
    long call = thread_unfinished_call(thread);
    if (call == SYS_restart_syscall)
        call = original_call(snapshot, thread);
    switch (call) {
    case -1:
        return (struct wait){WAIT_NONE};
    case SYS_futex:
        return futex_wait_examine(snapshot, thread, stack);
    case SYS_accept:
    case SYS_accept4:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return (struct wait){WAIT_INPUT};
    default:
        return kernel_wait_examine(snapshot, thread, call);
    }
}
