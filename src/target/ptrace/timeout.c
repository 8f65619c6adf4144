#include "target/ptrace/timeout.h"

#include "base/clock.h"
#include "target/process/thread_access.h"

#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>

/* Flags of io_uring_enter() that older headers lack. With either, the timeout is not ours to shorten. */
enum { URING_ABSOLUTE_TIMER = 1 << 5, URING_REGISTERED_ARGUMENT = 1 << 6 };

#define LONGEST_TIMEOUT_SECONDS (INT64_MAX / (int64_t)SECOND - 1)

static const struct timed_call {
    uint16_t number;
    uint8_t argument;
    enum { IN_TIMESPEC, IN_MILLISECONDS, IN_URING_ARGUMENT } form;
    bool tells_rest; /* through the pointer in the next argument */
} timed_calls[] = {
    {SYS_poll, 2, IN_MILLISECONDS},
    {SYS_epoll_wait, 3, IN_MILLISECONDS},
    {SYS_epoll_pwait, 3, IN_MILLISECONDS},
    {SYS_epoll_pwait2, 3},
    {SYS_ppoll, 2},
    {SYS_pselect6, 4},
    {SYS_rt_sigtimedwait, 2},
    {SYS_semtimedop, 3},
    {SYS_io_getevents, 4},
    {SYS_io_pgetevents, 4},
    {SYS_io_uring_enter, 4, IN_URING_ARGUMENT},
    {SYS_futex, 3},
    {SYS_nanosleep, 0, .tells_rest = true},
    {SYS_clock_nanosleep, 2, .tells_rest = true},
};

static bool counts_from_start(const struct call_step *call)
{
    const uint64_t *arguments = call->arguments;
    clockid_t clock = (clockid_t)arguments[0];
    switch (call->number) {
    case SYS_futex:
        return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
    case SYS_clock_nanosleep:
        return !(arguments[1] & TIMER_ABSTIME) && clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID;
    case SYS_io_uring_enter:
        return (arguments[3] & (IORING_ENTER_EXT_ARG | URING_ABSOLUTE_TIMER | URING_REGISTERED_ARGUMENT)) ==
               IORING_ENTER_EXT_ARG;
    default:
        return true;
    }
}

static const struct timed_call *find_timed(const struct call_step *call)
{
    for (const struct timed_call *timed = timed_calls; timed < timed_calls + COUNT_OF(timed_calls); timed++)
        if (timed->number == call->number)
            return counts_from_start(call) ? timed : NULL;
    return NULL;
}

/* False for none, and for one of centuries. */
static bool read_span(pid_t thread, uint64_t address, uint64_t *out)
{
    struct timespec span;
    if (!address || !thread_read(thread, address, &span, sizeof span) || span.tv_sec < 0 ||
        span.tv_sec > LONGEST_TIMEOUT_SECONDS)
        return false;
    *out = span.tv_sec * SECOND + span.tv_nsec;
    return true;
}

bool timeout_read_slept(pid_t thread, const struct call_step *call, uint64_t *out)
{
    const struct timed_call *timed = find_timed(call);
    uint64_t whole = 0;
    uint64_t rest = 0;
    if (!timed || !timed->tells_rest || !read_span(thread, call->arguments[timed->argument], &whole) ||
        !read_span(thread, call->arguments[timed->argument + 1], &rest))
        return false;
    *out = whole - smaller(rest, whole);
    return true;
}

uint64_t timeout_left(const struct continuation *plan, uint64_t timeout)
{
    uint64_t now = clock_now();
    return timeout - smaller(now - smaller(plan->began, now), timeout);
}

static bool shorten_span(struct continuation *plan, uint64_t *pointer, bool may_overwrite)
{
    uint64_t timeout = 0;
    if (!read_span(plan->thread, *pointer, &timeout))
        return false;
    struct timespec left = clock_span(timeout_left(plan, timeout));
    if (may_overwrite && thread_write(plan->thread, *pointer, &left, sizeof left))
        return false;
    *pointer = continuation_keep(plan, &left, sizeof left);
    return true;
}

static bool shorten_uring_wait(struct continuation *plan, uint64_t *pointer)
{
    struct io_uring_getevents_arg wait;
    if (!thread_read(plan->thread, *pointer, &wait, sizeof wait))
        return false;
    uint64_t span = wait.ts;
    if (!shorten_span(plan, &span, false))
        return false;
    wait.ts = span;
    *pointer = continuation_keep(plan, &wait, sizeof wait);
    return true;
}

bool timeout_shorten(struct continuation *plan, struct call_step *step)
{
    const struct timed_call *timed = find_timed(step);
    if (!timed)
        return false;
    uint64_t *argument = &step->arguments[timed->argument];
    if (timed->form == IN_URING_ARGUMENT)
        return shorten_uring_wait(plan, argument);
    /* sleep() has the kernel write the rest over the request, so we may do the same. */
    if (timed->form == IN_TIMESPEC)
        return shorten_span(plan, argument, timed->tells_rest && argument[0] == argument[1]);
    if ((int)*argument <= 0)
        return false;
    *argument = (timeout_left(plan, (int)*argument * MILLISECOND) + MILLISECOND - 1) / MILLISECOND;
    return true;
}

bool timeout_may_start_again(pid_t thread, const struct call_step *call)
{
    const uint64_t brief = 10 * MILLISECOND;
    const struct timed_call *timed = find_timed(call);
    uint64_t timeout = 0;
    if (!timed)
        return call->number == SYS_futex;
    if (timed->form == IN_MILLISECONDS)
        return (int)call->arguments[timed->argument] <= (int)(brief / MILLISECOND);
    return read_span(thread, call->arguments[timed->argument], &timeout) && timeout <= brief;
}
