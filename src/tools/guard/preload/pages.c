#include "tools/guard/preload/pages.h"

#include "tools/guard/preload/library.h"
#include "tools/guard/preload/syscall_gate.h"

#include <errno.h>
#include <sys/mman.h>

enum { LARGEST_MARKED_SHIFT = 17, UNRESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };
enum { READ_WRITE = PROT_READ | PROT_WRITE };

static _Atomic bool lacks_marks, has_merged;
static _Atomic int64_t open_blocks, mapped_blocks;

static long protect(struct pages pages, int protection)
{
    return gate_call(NEED_PROTECT, SYS_mprotect, pages.start, pages.size, protection, 0);
}

static long advise(struct pages pages, int advice)
{
    return gate_call(NEED_MARK, SYS_madvise, pages.start, pages.size, advice, 0);
}

/* Unlike mprotect(), this also gives the memory back. */
static bool replace(struct pages pages)
{
    return gate_map(NEED_PROTECT, pages.start, pages.size, PROT_NONE, UNRESERVED | MAP_FIXED, -1) >= 0;
}

bool pages_can_mark(unsigned shift)
{
    return shift <= LARGEST_MARKED_SHIFT && !lacks_marks && gate_allows(NEED_MARK);
}

void pages_stop_marking(void)
{
    lacks_marks = true;
}

/* The kernel merges two mappings only if they have the same anon_vma, which a mapping gets when it is first written
 * and which its pieces inherit. So a class's first page is written before the mapping is ever split. */
static void create_anon_vma(uint64_t start)
{
    struct pages page = {start, PAGE_BYTES};
    if (protect(page, READ_WRITE) == 0) {
        *(volatile char *)start = 0;
        protect(page, PROT_NONE);
    }
}

bool pages_prepare(struct pages pages, bool *is_marked, bool is_first)
{
    if (!budget_map(pages, *is_marked ? READ_WRITE : PROT_NONE, true))
        return false;
    long result = *is_marked ? advise(pages, ADVICE_GUARD_INSTALL) : 0;
    if (result < 0) {
        lacks_marks = lacks_marks || result == -EINVAL;
        *is_marked = false;
        if (!replace(pages)) {
            budget_unmap(pages);
            return false;
        }
    }
    if (!*is_marked && is_first)
        create_anon_vma(pages.start);
    return true;
}

/* Half of the process's mappings are left to the program. */
static bool has_mappings(void)
{
    return !has_merged && mapped_blocks < (int64_t)settings[GUARD_MAPPINGS] / 4;
}

enum opening pages_predict_open(bool is_marked)
{
    if (!gate_allows(is_marked ? NEED_MARK : NEED_PROTECT))
        return SANDBOXED;
    /* Each block wastes up to a page. Together they may waste a quarter of the memory. */
    if (open_blocks >= (int64_t)(settings[GUARD_MEMORY] / 4 / PAGE_BYTES))
        return SHORT_OF_MEMORY;
    return is_marked || has_mappings() ? OPENED : SHORT_OF_MAPPINGS;
}

enum opening pages_open(struct pages pages, bool is_marked)
{
    if (!is_marked && has_merged)
        return SHORT_OF_MAPPINGS;
    long result = is_marked ? advise(pages, ADVICE_GUARD_REMOVE) : protect(pages, READ_WRITE);
    if (result < 0)
        return result == -EPERM ? SANDBOXED : pages_exhaust_mappings() ? SHORT_OF_MAPPINGS : SHORT_OF_MEMORY;
    mapped_blocks += !is_marked;
    open_blocks++;
    return OPENED;
}

/* The program may have locked the block in memory, as is done with keys. */
static bool mark(struct pages pages)
{
    return advise(pages, ADVICE_GUARD_INSTALL) == 0 ||
           (gate_call(NEED_UNLOCK, SYS_munlock, pages.start, pages.size, 0, 0) == 0 &&
            advise(pages, ADVICE_GUARD_INSTALL) == 0);
}

bool pages_close(struct pages pages, bool is_marked)
{
    open_blocks--;
    if (!is_marked) {
        mapped_blocks--;
        return !has_merged && replace(pages);
    }
    if (pages_can_mark(0) && mark(pages))
        return true;
    /* This is asked again, since another thread's filter may have come meanwhile. */
    if (pages_can_mark(0))
        return false;
    /* The block is from before marks were ruled out. The hole that this makes is there for good. */
    if (!has_mappings() || !replace(pages))
        return false;
    mapped_blocks++;
    return true;
}

/* The trial takes three mappings, as a thread's stack or a library would. */
bool pages_exhaust_mappings(void)
{
    enum { TRIAL = 3 * PAGE_BYTES };
    if (mapped_blocks <= 0 || has_merged || !gate_allows(NEED_MAP | NEED_PROTECT | NEED_UNMAP))
        return false;
    long trial = gate_map(NEED_MAP, 0, TRIAL, PROT_NONE, UNRESERVED, -1);
    if (trial < 0)
        return trial == -ENOMEM;
    long result = protect((struct pages){trial + PAGE_BYTES, PAGE_BYTES}, READ_WRITE);
    gate_call(NEED_UNMAP, SYS_munmap, trial, TRIAL, 0, 0);
    return result == -ENOMEM;
}

void pages_merge(struct pages between)
{
    has_merged = true;
    protect(between, READ_WRITE);
}
