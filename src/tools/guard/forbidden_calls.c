#include "tools/guard/forbidden_calls.h"

#include "target/process/thread_access.h"
#include "tools/guard/preload/abi.h"
#include "tools/guard/preload/questions.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANY = -999, READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
enum { UNRESERVED = ANONYMOUS | MAP_NORESERVE };

/* Arguments that are left out are 0. */
static const struct needed_call {
    unsigned needs;
    uint32_t number;
    int64_t arguments[6];
} calls[] = {
    {NEED_MAP, SYS_mmap, {ANY, ANY, READ_WRITE, UNRESERVED, -1}},
    {NEED_MAP | NEED_ALLOCATOR, SYS_mmap, {ANY, ANY, PROT_NONE, UNRESERVED, -1}},
    {NEED_UNMAP | NEED_ALLOCATOR, SYS_munmap, {ANY, ANY}},
    {NEED_PROTECT | NEED_REDIRECT | NEED_ALLOCATOR, SYS_mprotect, {ANY, ANY, READ_WRITE}},
    {NEED_PROTECT, SYS_mprotect, {ANY, ANY, PROT_NONE}},
    {NEED_PROTECT, SYS_mmap, {ANY, ANY, PROT_NONE, UNRESERVED | MAP_FIXED, -1}},
    {NEED_REDIRECT, SYS_mprotect, {ANY, ANY, PROT_READ}},
    {NEED_MARK, SYS_madvise, {ANY, ANY, ADVICE_GUARD_INSTALL}},
    {NEED_MARK, SYS_madvise, {ANY, ANY, ADVICE_GUARD_REMOVE}},
    {NEED_UNLOCK, SYS_munlock, {ANY, ANY}},
    {NEED_LIMITS, SYS_prlimit64, {0, RLIMIT_AS, 0, ANY}},
    {NEED_LIMITS, SYS_prlimit64, {0, RLIMIT_DATA, 0, ANY}},
    {NEED_LIMITS, SYS_prlimit64, {0, RLIMIT_MEMLOCK, 0, ANY}},
    {NEED_LIMITS, SYS_geteuid},
    {NEED_SET_LIMITS, SYS_prlimit64, {0, RLIMIT_AS, ANY}},
    {NEED_SET_LIMITS, SYS_prlimit64, {0, RLIMIT_DATA, ANY}},
    {NEED_WAIT, SYS_futex, {ANY, FUTEX_WAIT_PRIVATE, ANY, ANY}},
    {NEED_WAIT, SYS_futex, {ANY, FUTEX_WAKE_PRIVATE, 1}},
    {NEED_THREAD_ID | NEED_SIGNAL, SYS_gettid},
    {NEED_PROBE, SYS_rt_sigprocmask, {-1, ANY, 0, 8}},
    {NEED_SIGNAL, SYS_rt_sigaction, {ANY, 0, ANY, 8}},
    {NEED_SIGNAL, SYS_rt_sigprocmask, {SIG_SETMASK, ANY, ANY, 8}},
    {NEED_SIGNAL, SYS_rt_sigpending, {ANY, 8}},
    {NEED_SIGNAL, SYS_getpid},
    {NEED_SIGNAL, SYS_tgkill, {ANY, ANY, ANY, ANY, ANY, ANY}},
    {NEED_CLOSE | NEED_COUNTERS, SYS_close, {ANY, 0, 0, ANY, ANY, ANY}},
    {NEED_COUNTERS, SYS_openat, {(uint32_t)AT_FDCWD, ANY, O_RDWR | O_CLOEXEC}},
    {NEED_COUNTERS, SYS_mmap, {0, sizeof(struct guard_counters), READ_WRITE, MAP_SHARED, ANY}},
    {NEED_ALLOCATOR | NEED_FIRST_USE, SYS_brk, {ANY}},
    {NEED_ALLOCATOR, SYS_mmap, {0, ANY, READ_WRITE, ANONYMOUS, (uint32_t)-1}},
    {NEED_FIRST_USE, SYS_getrandom, {ANY, ANY, GRND_NONBLOCK}},
};

static struct system_call call_of(const struct needed_call *needed)
{
    struct system_call call = {needed->number, .unknown = SYSTEM_CALL_ANY_PLACE};
    for (size_t index = 0; index < COUNT_OF(call.arguments); index++) {
        call.unknown |= (unsigned)(needed->arguments[index] == ANY) << index;
        call.arguments[index] = needed->arguments[index] == ANY ? 0 : needed->arguments[index];
    }
    return call;
}

unsigned guard_needs_forbidden_by(const struct seccomp_filters *filters)
{
    unsigned forbidden = 0;
    for (size_t index = 0; index < COUNT_OF(calls); index++) {
        struct system_call call = call_of(&calls[index]);
        if (seccomp_run_all(filters, &call) != SECCOMP_ALLOWS)
            forbidden |= calls[index].needs;
    }
    return forbidden;
}

unsigned guard_needs_forbidden_by_next(pid_t thread, uint64_t filter)
{
    struct sock_fprog header;
    if (filter == GUARD_STRICT_MODE || !thread_read(thread, filter, &header, sizeof header) ||
        header.len > BPF_MAXINSNS)
        return NEED_ALL;
    SCOPED(memory_release) struct sock_filter *instructions = memory_allocate(header.len + 1, sizeof *instructions);
    if (!thread_read(thread, (uint64_t)header.filter, instructions, header.len * sizeof *instructions))
        return NEED_ALL;
    struct seccomp_program program = {instructions, header.len};
    return guard_needs_forbidden_by(&(struct seccomp_filters){.items = &program, .count = 1});
}

/* With 0 for each unknown argument, none of the calls does anything. Only a call that kills counts as forbidden:
 * the library copes with one that fails. */
static bool survives(const struct needed_call *first, size_t count)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        for (size_t index = 0; index < count; index++) {
            struct system_call call = call_of(&first[index]);
            const uint64_t *with = call.arguments;
            syscall(call.number, with[0], with[1], with[2], with[3], with[4], with[5]);
        }
        _exit(0);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

unsigned guard_needs_forbidden_here(void)
{
    if (survives(calls, COUNT_OF(calls)))
        return 0;
    unsigned forbidden = 0;
    for (size_t index = 0; index < COUNT_OF(calls); index++)
        forbidden |= survives(&calls[index], 1) ? 0 : calls[index].needs;
    return forbidden;
}
