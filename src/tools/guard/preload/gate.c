#include "tools/guard/preload/gate.h"

#include "base/memory.h"
#include "tools/guard/preload/library.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>

static struct guard_gate gate;
static uint64_t obeyed = NEED_ALL & ~NEED_ALLOCATOR;
static THREAD_LOCAL uint64_t own_calls;

static inline long bare_call(long number, uint64_t first, uint64_t second, uint64_t third, uint64_t *fourth,
                             uint64_t fifth, uint64_t sixth)
{
    register uint64_t r10 __asm__("r10") = *fourth;
    register uint64_t r8 __asm__("r8") = fifth;
    register uint64_t r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number), "+r"(r10)
                     : "D"(first), "S"(second), "d"(third), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    *fourth = r10;
    return number;
}

static uint64_t forbidden(void)
{
    return __atomic_load_n(&obeyed, __ATOMIC_SEQ_CST) | __atomic_load_n(&gate.imposed, __ATOMIC_SEQ_CST);
}

bool gate_forbids(enum guard_need need)
{
    /* The tracer clears its id for a filter that it cannot tell the process of. Its death leaves a mark there. */
    return forbidden() & need || (gate_is_watched() && !__atomic_load_n(&ledger->tracer, __ATOMIC_SEQ_CST));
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
           (!gate_is_watched() || __atomic_load_n(&ledger->tracer, __ATOMIC_SEQ_CST) & FUTEX_TID_MASK);
}

static bool enter(unsigned needs)
{
    own_calls++;
    __atomic_fetch_add(&gate.calls_under_way, 1, __ATOMIC_SEQ_CST);
    return gate_allows(needs);
}

static long leave(long result)
{
    __atomic_fetch_sub(&gate.calls_under_way, 1, __ATOMIC_SEQ_CST);
    own_calls--;
    return result;
}

long gate_call(enum guard_need need, long number, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    return leave(enter(need) ? bare_call(number, first, second, third, &fourth, 0, 0) : -EPERM);
}

long gate_map(enum guard_need need, uint64_t start, uint64_t size, int protection, int flags, int file)
{
    return leave(enter(need) ? bare_call(SYS_mmap, start, size, protection, &(uint64_t){flags}, file, 0) : -EPERM);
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

/* One that does nothing when it comes, or 0. The program may be waiting for one that it blocks, as with signalfd(), and
 * to unblock that would lose it. Many threads block everything, so SIGURG serves even then, unless it is pending. */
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
    if (enter(is_watched ? NEED_CLOSE : NEED_SIGNAL)) {
        if (is_watched)
            bare_call(SYS_close, -1, 0, 0, answer, question, argument);
        else
            ask_by_signal(question, argument, answer);
    }
    return leave(*answer != GUARD_ASKING);
}

void gate_obey(uint64_t answer)
{
    uint64_t former = __atomic_fetch_or(&obeyed, (uint32_t)answer, __ATOMIC_SEQ_CST);
    /* A child of _Fork() or clone() may count calls that are its parent's, so the wait has an end: a second or more. */
    for (int rounds = answer & ~former & NEED_ALL ? 1 << 27 : 0;
         rounds && __atomic_load_n(&gate.calls_under_way, __ATOMIC_SEQ_CST) > own_calls; rounds--)
        __builtin_ia32_pause();
}

void gate_after_fork(void)
{
    gate.calls_under_way = own_calls;
}
