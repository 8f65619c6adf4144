/* A block that is live cannot be moved out of the pool. So the pool's budget is added to RLIMIT_AS and RLIMIT_DATA, as
 * far as the kernel allows, whether the program sets them or inherits them. The program reads back what it would have
 * had, and the tracer restores that for a program that is not guarded. If the program is refused memory or a mapping
 * all the same, the pool gives back what it can. */
#include "tools/guard/preload/limits.h"

#include "base/memory.h"
#include "tools/guard/preload/allocator.h"
#include "tools/guard/preload/lock.h"
#include "tools/guard/preload/next_function.h"
#include "tools/guard/preload/pool.h"
#include "tools/guard/preload/syscall_gate.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum { LIBRARY_BYTES = 256 << 10 }; /* its own code and data */

DECLARE_NEXT(prlimit);
DECLARE_NEXT(prlimit64);
DECLARE_NEXT(setrlimit);
DECLARE_NEXT(setrlimit64);
DECLARE_NEXT(mlockall);
DECLARE_NEXT(mmap);
DECLARE_NEXT(mprotect);
DECLARE_NEXT(mremap);
DECLARE_NEXT(pthread_create);

static struct raised_limit {
    struct rlimit wanted, real;
} space, data;

static uint64_t raise_by(uint64_t limit, uint64_t bytes, uint64_t most)
{
    return limit >= most ? limit : limit + smaller(bytes, most - limit);
}

static uint64_t granted_by(const struct raised_limit *limit)
{
    return limit->real.rlim_cur == limit->wanted.rlim_cur ? 0 : limit->real.rlim_cur - limit->wanted.rlim_cur;
}

static struct rlimit raised(struct rlimit wanted, uint64_t bytes, uint64_t most)
{
    if (wanted.rlim_cur > wanted.rlim_max)
        return wanted;
    return (struct rlimit){raise_by(wanted.rlim_cur, bytes, most), raise_by(wanted.rlim_max, bytes, most)};
}

/* With the lock held. */
static int set_limit(int resource, struct raised_limit *limit, struct rlimit wanted, struct rlimit *former)
{
    struct rlimit present = {0};
    gate_call(NEED_LIMITS, SYS_prlimit64, 0, resource, 0, (uint64_t)&present);
    if (wanted.rlim_cur != RLIM_INFINITY && budget_taken() > budget_of_limit(wanted.rlim_cur))
        pool_shrink();
    uint64_t added = LIBRARY_BYTES + budget_taken() + budget_of_limit(wanted.rlim_cur);
    struct rlimit real = raised(wanted, added, RLIM_INFINITY);
    int saved = errno;
    if (NEXT(prlimit)(0, resource, &real, former) < 0) {
        errno = saved;
        real = raised(wanted, added, larger(present.rlim_max, wanted.rlim_max));
        if (NEXT(prlimit)(0, resource, &real, former) < 0)
            return -1;
    }
    *limit = (struct raised_limit){wanted, real};
    uint64_t granted = smaller(granted_by(&space) ?: UINT64_MAX, granted_by(&data) ?: UINT64_MAX);
    budget_review(granted == UINT64_MAX ? 0 : granted - smaller(granted, LIBRARY_BYTES));
    return 0;
}

static bool is_own(pid_t process)
{
    return !process || process == gate_call(NEED_SIGNAL, SYS_getpid, 0, 0, 0, 0);
}

int limits_exchange(pid_t process, int resource, const struct rlimit *wanted, struct rlimit *former)
{
    struct raised_limit *limit = resource == RLIMIT_AS ? &space : resource == RLIMIT_DATA ? &data : NULL;
    if (!limit || !is_guarding || !is_own(process) || !lock_if_possible())
        return NEXT(prlimit)(process, resource, wanted, former);
    struct raised_limit before = *limit;
    int result = wanted ? set_limit(resource, limit, *wanted, former) : NEXT(prlimit)(0, resource, NULL, former);
    unlock();
    if (result == 0 && former && former->rlim_cur == before.real.rlim_cur && former->rlim_max == before.real.rlim_max)
        *former = before.wanted;
    if (result == 0 && wanted) {
        allocator_enable_fallback();
        gate_ask(limit == &space ? GUARD_LIMITS_SPACE : GUARD_LIMITS_DATA, (uint64_t)&limit->wanted, &(uint64_t){0});
    }
    return result;
}

static void inherit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY};
    gate_call(NEED_LIMITS, SYS_prlimit64, 0, resource, 0, (uint64_t)&limit);
    uint64_t hard = 0;
    if (limit.rlim_cur == RLIM_INFINITY || !gate_allows(NEED_SET_LIMITS) ||
        !gate_ask(GUARD_HARD_LIMIT, resource == RLIMIT_DATA, &hard))
        return;
    limit.rlim_max = smaller(limit.rlim_max, hard);
    limits_exchange(0, resource, &limit, NULL);
}

void limits_start(uint64_t known_limit)
{
    budget_start(known_limit);
    if (gate_expects_locking())
        budget_note_locking();
    if (known_limit != UINT64_MAX) {
        inherit(RLIMIT_AS);
        inherit(RLIMIT_DATA);
    }
}

/* The kernel holds all that is mapped against RLIMIT_MEMLOCK, and makes it resident. */
int limits_lock_all(int flags)
{
    if (is_guarding && lock_if_possible()) {
        pages_stop_marking();
        pool_shrink();
        budget_note_locking();
        unlock();
        allocator_enable_fallback();
    }
    return NEXT(mlockall)(flags);
}

static bool should_retry(size_t size)
{
    return (errno == ENOMEM || errno == EAGAIN) && pool_make_room(size);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones. */
EXPORTED int prlimit(pid_t process, enum __rlimit_resource resource, const struct rlimit *wanted, struct rlimit *former)
{
    return limits_exchange(process, resource, wanted, former);
}

EXPORTED int setrlimit(__rlimit_resource_t resource, const struct rlimit *wanted)
{
    return limits_exchange(0, resource, wanted, NULL);
}

EXPORTED int getrlimit(__rlimit_resource_t resource, struct rlimit *out)
{
    return limits_exchange(0, resource, NULL, out);
}

EXPORTED int mlockall(int flags)
{
    return limits_lock_all(flags);
}

EXPORTED void *mmap(void *start, size_t size, int protection, int flags, int file, off_t offset)
{
    void *result = NEXT(mmap)(start, size, protection, flags, file, offset);
    return result == MAP_FAILED && should_retry(size) ? NEXT(mmap)(start, size, protection, flags, file, offset)
                                                      : result;
}

EXPORTED int mprotect(void *start, size_t size, int protection)
{
    int result = NEXT(mprotect)(start, size, protection);
    return result < 0 && should_retry(size) ? NEXT(mprotect)(start, size, protection) : result;
}

EXPORTED void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    __builtin_va_list rest;
    __builtin_va_start(rest, flags);
    void *place = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? __builtin_va_arg(rest, void *) : NULL;
    __builtin_va_end(rest);
    void *result = NEXT(mremap)(start, size, new_size, flags, place);
    return result == MAP_FAILED && should_retry(new_size) ? NEXT(mremap)(start, size, new_size, flags, place) : result;
}

EXPORTED int pthread_create(pthread_t *out, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)
{
    int result = NEXT(pthread_create)(out, attributes, function, argument);
    return result == EAGAIN && pool_make_room(0) ? NEXT(pthread_create)(out, attributes, function, argument) : result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* On a 64-bit processor these differ only in name. */
#define ALIAS_64(name) __asm__(".globl " name "64; .type " name "64, @function; .set " name "64, " name)
ALIAS_64("prlimit");
ALIAS_64("setrlimit");
ALIAS_64("getrlimit");
ALIAS_64("mmap");
