#include "tools/guard/preload/syscall_gate.h"

#include "base/memory.h"
#include "machine/ordering.h"
#include "machine/preload.h"
#include "tools/guard/preload/library.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>

static struct guard_gate gate;
static uint64_t obeyed = NEED_ALL & ~NEED_ALLOCATOR;
static THREAD_LOCAL uint8_t own_calls[NEED_COUNT]; /* more than one only in signal handlers */

static uint64_t forbidden(void)
{
    return __atomic_load_n(&obeyed, __ATOMIC_SEQ_CST) | __atomic_load_n(&gate.imposed, __ATOMIC_SEQ_CST);
}

bool gate_forbids(enum guard_need need)
{
    /* The tracer sets its id to 0 when it cannot tell a process of a new filter. If it dies, the kernel leaves
     * FUTEX_OWNER_DIED there, which is no sign of a filter. */
    return forbidden() & need || (gate_is_watched() && !__atomic_load_n(&counters->tracer, __ATOMIC_SEQ_CST));
}

bool gate_is_watched(void)
{
    return forbidden() & ANSWER_IS_WATCHED;
}

bool gate_expects_locking(void)
{
    return forbidden() & ANSWER_MAY_LOCK;
}

bool gate_allows(unsigned needs)
{
    return !(forbidden() & needs) &&
           (!gate_is_watched() || __atomic_load_n(&counters->tracer, __ATOMIC_SEQ_CST) & FUTEX_TID_MASK);
}

static void count_call(enum guard_need need)
{
    own_calls[__builtin_ctz(need)]++;
    __atomic_fetch_add(&gate.calls_under_way[__builtin_ctz(need)], 1, __ATOMIC_SEQ_CST);
}

static long leave(enum guard_need need, long result)
{
    __atomic_fetch_sub(&gate.calls_under_way[__builtin_ctz(need)], 1, __ATOMIC_SEQ_CST);
    own_calls[__builtin_ctz(need)]--;
    return result;
}

/* A call is counted before the check that matters, so whoever forbids it either stops it or sees it. The first check
 * keeps later calls out of the count, which therefore falls to zero however busy the other threads are. */
static bool enter(enum guard_need need)
{
    if (!gate_allows(need))
        return false;
    count_call(need);
    return gate_allows(need) || leave(need, false);
}

long gate_call(enum guard_need need, long number, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    return enter(need) ? leave(need, bare_call(number, first, second, third, &fourth, 0, 0)) : -EPERM;
}

long gate_map(enum guard_need need, uint64_t start, uint64_t size, int protection, int flags, int file)
{
    return enter(need) ? leave(need, bare_call(SYS_mmap, start, size, protection, &(uint64_t){flags}, file, 0))
                       : -EPERM;
}

/* The loader has just closed a file, so no filter forbids that. */
bool gate_start(uint64_t *limit)
{
    uint64_t answer = GUARD_ASKING;
    bare_call(SYS_close, -1, 0, 0, &answer, GUARD_MAY_START, (uint64_t)&gate);
    if (answer == GUARD_ASKING)
        return false;
    *limit = answer >> ANSWER_LIMIT_SHIFT ? answer >> ANSWER_LIMIT_SHIFT << 20 : UINT64_MAX;
    obeyed = (uint32_t)answer;
    return true;
}

static long change_mask(const uint64_t *mask, uint64_t *former)
{
    return bare_call(SYS_rt_sigprocmask, SIG_SETMASK, (uint64_t)mask, (uint64_t)former, &(uint64_t){8}, 0, 0);
}

static uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* A signal that does nothing when it comes, or 0. The program may be waiting for one that it blocks, as with
 * signalfd(), and to unblock that would lose it. Many threads block everything, so SIGURG serves even then, unless it
 * is pending. */
static int find_idle_signal(uint64_t blocked)
{
    static const int candidates[] = {SIGURG, SIGWINCH, SIGCHLD};
    uint64_t pending = UINT64_MAX;
    bare_call(SYS_rt_sigpending, (uint64_t)&pending, 8, 0, &(uint64_t){0}, 0, 0);
    uint64_t awaited = (blocked & ~signal_bit(SIGURG)) | (blocked & pending);
    for (size_t index = 0; index < COUNT_OF(candidates); index++) {
        uint64_t action[4] = {0};
        if (!(awaited & signal_bit(candidates[index])) &&
            bare_call(SYS_rt_sigaction, candidates[index], 0, (uint64_t)action, &(uint64_t){8}, 0, 0) == 0 &&
            action[0] <= (uint64_t)SIG_IGN)
            return candidates[index];
    }
    return 0;
}

/* The thread stops for the signal on its way out of tgkill(). */
static void ask_by_signal(enum guard_question question, uint64_t argument, uint64_t *answer)
{
    static long released; /* a child of vfork() that has another tracer */
    uint64_t former = 0;
    int number = change_mask(NULL, &former) < 0 ? 0 : find_idle_signal(former);
    if (!number || change_mask(&(uint64_t){~signal_bit(number)}, NULL) < 0)
        return;
    long process = bare_call(SYS_getpid, 0, 0, 0, &(uint64_t){0}, 0, 0);
    long thread = bare_call(SYS_gettid, 0, 0, 0, &(uint64_t){0}, 0, 0);
    if (thread != released)
        bare_call(SYS_tgkill, process, thread, number, answer, question, argument);
    if (question == GUARD_LET_GO && !argument)
        released = thread;
    change_mask(&former, NULL);
}

bool gate_ask(enum guard_question question, uint64_t argument, uint64_t *answer)
{
    *answer = GUARD_ASKING;
    bool is_watched = gate_is_watched();
    enum guard_need need = is_watched ? NEED_CLOSE : NEED_SIGNAL;
    if (!enter(need))
        return false;
    if (is_watched)
        bare_call(SYS_close, -1, 0, 0, answer, question, argument);
    else
        ask_by_signal(question, argument, answer);
    return leave(need, *answer != GUARD_ASKING);
}

static bool have_others_calls_under_way(uint64_t needs)
{
    for (unsigned index = 0; index < NEED_COUNT; index++)
        if (needs >> index & 1 && __atomic_load_n(&gate.calls_under_way[index], __ATOMIC_SEQ_CST) > own_calls[index])
            return true;
    return false;
}

void gate_obey(uint64_t answer)
{
    uint64_t former = __atomic_fetch_or(&obeyed, (uint32_t)answer, __ATOMIC_SEQ_CST);
    /* A child of _Fork() or clone() may count calls that are its parent's, so the wait has an end: a second or more. */
    for (int rounds = 1 << 27; rounds && have_others_calls_under_way(answer & ~former); rounds--)
        spin_pause();
}

void gate_after_fork(void)
{
    for (unsigned index = 0; index < NEED_COUNT; index++)
        gate.calls_under_way[index] = own_calls[index];
}
