#include "tools/guard/preload/budget.h"

#include "base/memory.h"
#include "tools/guard/preload/library.h"
#include "tools/guard/preload/syscall_gate.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { PARTS = 32, PARTS_OF_FIRM_LIMIT = 256 };
#define ROOT_LOCKING_LIMIT (UINT64_C(2) << 30) /* it has none, but what is locked takes real memory */

static uint64_t rlimit, other_limit; /* the lesser of RLIMIT_AS and RLIMIT_DATA; of the rest */
static uint64_t granted_bytes, taken;
static bool is_locked, has_given_up;

static bool lower_to(int resource, uint64_t *least)
{
    struct rlimit current = {0};
    if (gate_call(NEED_LIMITS, SYS_prlimit64, 0, resource, 0, (uint64_t)&current) < 0)
        return false;
    *least = smaller(*least, current.rlim_cur);
    return true;
}

/* Another process can change the limits too, so they are read before each growth. */
static void read_limits(void)
{
    other_limit = smaller(settings[GUARD_COMMITMENT], is_locked ? ROOT_LOCKING_LIMIT : UINT64_MAX);
    if (is_locked && gate_call(NEED_LIMITS, SYS_geteuid, 0, 0, 0, 0) != 0)
        lower_to(RLIMIT_MEMLOCK, &other_limit);
    uint64_t least = UINT64_MAX;
    rlimit = lower_to(RLIMIT_AS, &least) && lower_to(RLIMIT_DATA, &least) ? least : smaller(rlimit, least);
}

void budget_start(uint64_t known_limit)
{
    rlimit = known_limit;
    other_limit = settings[GUARD_COMMITMENT];
}

uint64_t budget_limit(void)
{
    return smaller(rlimit, other_limit);
}

uint64_t budget_of_limit(uint64_t bytes)
{
    return bytes / PARTS;
}

uint64_t budget_size(void)
{
    return has_given_up ? 0
                        : smaller(budget_of_limit(other_limit), larger(rlimit / PARTS_OF_FIRM_LIMIT, granted_bytes));
}

uint64_t budget_taken(void)
{
    return taken;
}

static bool has_room(uint64_t size, bool is_for_guarded)
{
    uint64_t held_back = is_for_guarded ? smaller(budget_size(), budget_of_limit(budget_limit())) / 4 : 0;
    return taken + size <= budget_size() - held_back;
}

/* The address is only a hint, since filters often forbid the flags that would insist on it. */
bool budget_map(struct pages pages, int protection, bool is_for_guarded)
{
    if (!has_room(pages.size, is_for_guarded) || !gate_allows(NEED_MAP))
        return false;
    read_limits();
    if (!has_room(pages.size, is_for_guarded))
        return false;
    long start =
        gate_map(NEED_MAP, pages.start, pages.size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (start < 0)
        return false;
    taken += pages.size;
    if ((uint64_t)start != pages.start && !budget_unmap((struct pages){start, pages.size}))
        has_given_up = true;
    return (uint64_t)start == pages.start;
}

bool budget_unmap(struct pages pages)
{
    if (gate_call(NEED_UNMAP, SYS_munmap, pages.start, pages.size, 0, 0) < 0)
        return false;
    taken -= pages.size;
    return true;
}

void budget_review(uint64_t granted)
{
    granted_bytes = granted;
    has_given_up = false;
    read_limits();
}

void budget_note_locking(void)
{
    is_locked = true;
    read_limits();
}

void budget_give_up(void)
{
    has_given_up = true;
}
