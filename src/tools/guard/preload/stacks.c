/* The unwind tables give a step for each return address. Reading them costs more than all else in an allocation, so
 * steps are remembered. The tables say nothing of where a coroutine's stack ends, so a word is read only from the main
 * thread's stack, or from a page that the kernel has just said is readable. */
#include "tools/guard/preload/stacks.h"

#include "base/memory.h"
#include "tools/guard/preload/gate.h"
#include "tools/guard/preload/library.h"
#include "tools/guard/preload/steps.h"

#include <errno.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <ucontext.h>

enum { STEP_BITS = 14, MOST_OWN_FRAMES = 8 };
enum { DEEPEST_STACK = 64 << 20 }; /* the kernel keeps twice this free below the main thread's */
enum { ROOM_NEEDED = 1280 };       /* by the library, below the program's frame */

/* The top of a hash and a step, in one word so that threads need no lock. */
static uint64_t steps[1 << STEP_BITS];

static uint64_t main_top;
static uint64_t spare_stack[2048] __attribute__((aligned(16)));
static bool is_spare_taken;

struct walk {
    uint64_t pc, sp, bp;
    uint64_t low, high; /* readable */
};

static struct step step_at(uint64_t pc)
{
    union {
        uint32_t bits;
        struct step step;
    } kept;
    uint64_t hash = stack_mix(pc, code_generation) | UINT64_C(1) << 63;
    uint64_t *place = &steps[hash % (1 << STEP_BITS)];
    uint64_t word = __atomic_load_n(place, __ATOMIC_RELAXED);
    kept.bits = (uint32_t)word;
    if ((word ^ hash) >> 32) {
        kept.step = step_find(pc);
        __atomic_store_n(place, hash >> 32 << 32 | kept.bits, __ATOMIC_RELAXED);
    }
    return kept.step;
}

/* The kernel reads the mask before it finds that the request makes no sense. */
static long probe(uint64_t page)
{
    return gate_call(NEED_PROBE, SYS_rt_sigprocmask, -1, page, 0, sizeof(uint64_t));
}

/* The kernel puts its random bytes above the arguments. */
void stack_start(void)
{
    main_top = getauxval(AT_RANDOM) / sizeof main_top * sizeof main_top;
}

static bool is_on_main_stack(uint64_t sp)
{
    return main_top - sp < DEEPEST_STACK;
}

static uint64_t page_of(uint64_t address)
{
    return address / PAGE_BYTES * PAGE_BYTES;
}

bool stack_is_cramped(struct caller caller)
{
    uint64_t lowest = page_of(caller.stack_pointer - ROOM_NEEDED);
    return !is_on_main_stack(caller.stack_pointer) && lowest != page_of(caller.stack_pointer - 1) &&
           probe(lowest) == -EFAULT;
}

void *call_on_stack(uint64_t first, uint64_t second, struct caller caller, stack_work *work, void *top);
__asm__(".pushsection .text; .type call_on_stack, @function; call_on_stack: .cfi_startproc;"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp; .cfi_def_cfa_register %rbp;"
        "mov %r9, %rsp; call *%r8; leave; .cfi_def_cfa %rsp, 8; ret;"
        ".cfi_endproc; .size call_on_stack, . - call_on_stack; .popsection");

void *stack_borrow(uint64_t first, uint64_t second, struct caller caller, stack_work *work)
{
    while (__atomic_exchange_n(&is_spare_taken, true, __ATOMIC_ACQUIRE))
        __builtin_ia32_pause();
    caller.stack_pointer = 0;
    void *result = call_on_stack(first, second, caller, work, spare_stack + COUNT_OF(spare_stack));
    __atomic_store_n(&is_spare_taken, false, __ATOMIC_RELEASE);
    return result;
}

void stack_after_fork(void)
{
    is_spare_taken = false;
}

static bool read_word(struct walk *walk, uint64_t address, uint64_t *out)
{
    if (address % sizeof *out)
        return false;
    if (address < walk->low || address >= walk->high) {
        uint64_t page = page_of(address);
        if (!page || probe(page) != -EINVAL)
            return false;
        walk->low = page == walk->high ? walk->low : page;
        walk->high = page + PAGE_BYTES;
    }
    *out = *(const uint64_t *)address;
    return true;
}

static bool leave_handler(struct walk *walk)
{
    uint64_t saved = walk->sp + offsetof(ucontext_t, uc_mcontext.gregs);
    if (!read_word(walk, saved + REG_RIP * sizeof(greg_t), &walk->pc) ||
        !read_word(walk, saved + REG_RBP * sizeof(greg_t), &walk->bp) ||
        !read_word(walk, saved + REG_RSP * sizeof(greg_t), &walk->sp))
        return false;
    walk->pc++; /* as if it were a return address */
    return true;
}

static bool take_step(struct walk *walk)
{
    struct step step = step_at(walk->pc - 1);
    if (step.kind == STEP_NONE || step.kind == STEP_SIGNAL)
        return step.kind == STEP_SIGNAL && leave_handler(walk);
    uint64_t frame = (step.kind == STEP_BY_SP ? walk->sp : walk->bp) + (int64_t)step.offset * 8;
    if (step.kind == STEP_REALIGNED && (!read_word(walk, frame, &frame) || !read_word(walk, walk->bp, &walk->bp)))
        return false;
    if (frame <= walk->sp || (step.saved_bp && !read_word(walk, frame - (uint64_t)step.saved_bp * 8, &walk->bp)))
        return false;
    walk->sp = frame;
    return read_word(walk, frame - 8, &walk->pc) && walk->pc;
}

const struct taken_stack *stack_take(struct caller caller)
{
    static THREAD_LOCAL struct taken_stack taken;
    struct walk walk;
    __asm__ volatile("mov %%rbp, %0; mov %%rsp, %1; lea 0(%%rip), %%rax"
                     : "=m"(walk.bp), "=m"(walk.sp), "=&a"(walk.pc));
    walk.low = walk.sp;
    walk.high = is_on_main_stack(walk.sp) ? main_top : align_up(caller.stack_pointer, PAGE_BYTES);
    for (int count = 0; count < MOST_OWN_FRAMES && walk.sp < caller.stack_pointer && take_step(&walk);)
        count++;
    uint32_t count = 1;
    taken.frames[0] = caller.return_address;
    while (count < GUARD_MOST_FRAMES && (count > 1 || walk.sp == caller.stack_pointer) && take_step(&walk))
        taken.frames[count++] = walk.pc;
    taken.count = count;
    return &taken;
}
