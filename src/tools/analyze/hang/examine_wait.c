#include "tools/analyze/hang/examine_wait.h"

#include "tools/analyze/hang/futex_wait.h"
#include "tools/analyze/hang/kernel_wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum { LONGEST_SPIN = 6 }; /* instructions in the loop of a spin lock */

/* A call that was once stopped can go on as restart_syscall(). Only four do, and the arguments are still theirs. */
static long original_call(struct snapshot *snapshot, const struct thread *thread)
{
    uint64_t arguments[ARGUMENT_REGISTERS];
    thread_call_arguments(thread, arguments);
    uint64_t command = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    uint32_t word = 0;
    if (!snapshot_read(snapshot, arguments[0], &word, sizeof word))
        return SYS_clock_nanosleep; /* or poll() without descriptors, which sleeps too */
    if ((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && snapshot_region_at(snapshot, arguments[3]) &&
        (word == (uint32_t)arguments[2] || arguments[1] & FUTEX_PRIVATE_FLAG))
        return SYS_futex;
    return !arguments[1] || snapshot_region_at(snapshot, arguments[1]) ? SYS_nanosleep : SYS_poll;
}

static enum wait_direction direction_of(long call)
{
    switch (call) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_rt_sigtimedwait:
        return DIRECTION_IN;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_msgsnd:
    case SYS_mq_timedsend:
    case SYS_connect:
        return DIRECTION_OUT;
    default:
        return DIRECTION_NONE;
    }
}

static bool reaches_spin_hint(struct snapshot *snapshot, uint64_t address, int steps)
{
    struct machine_instruction next;
    if (!steps || !snapshot_decode(snapshot, address, &next) || next.operation == MACHINE_CALL)
        return false;
    return next.operation == MACHINE_SPIN_HINT ||
           (next.target && reaches_spin_hint(snapshot, next.target, steps - 1)) ||
           (decoder_falls_through(&next) && reaches_spin_hint(snapshot, address + next.length, steps - 1));
}

static struct wait running_wait(struct snapshot *snapshot, const struct stack *stack)
{
    if (stack->count && reaches_spin_hint(snapshot, frame_pc(stack->items), LONGEST_SPIN))
        return (struct wait){WAIT_MUTEX, "a spin lock"};
    return (struct wait){WAIT_NONE};
}

struct wait examine_wait(struct snapshot *snapshot, const struct c_library *library, const struct thread *thread,
                         const struct stack *stack)
{
    long call = thread_unfinished_call(thread);
    if (call == SYS_restart_syscall)
        call = original_call(snapshot, thread);
    switch (call) {
    case -1:
        return running_wait(snapshot, stack);
    case SYS_futex:
        return futex_wait_examine(snapshot, library, thread, stack);
    case SYS_futex_waitv:
        return (struct wait){WAIT_FUTEX, "one of several futexes"};
    case SYS_semop:
    case SYS_semtimedop:
        return (struct wait){WAIT_FUTEX, "a System V semaphore"};
    case SYS_accept:
    case SYS_accept4:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
        return (struct wait){WAIT_INPUT, .direction = DIRECTION_IN};
    default: {
        struct wait wait = kernel_wait_examine(snapshot, thread, call);
        wait.direction = direction_of(call);
        return wait;
    }
    }
}
