/* The walk of probe/quick_walk.h, by the unwind tables of the code in memory. Those say nothing of where a coroutine's
 * stack ends, so a word is read only from the main thread's stack, or from a page that the kernel has just said is
 * readable. */
#include "tools/guard/preload/stacks/stacks.h"

#include "base/memory.h"
#include "machine/ordering.h"
#include "machine/preload.h"
#include "machine/saved_registers.h"
#include "probe/quick_walk.h"
#include "tools/guard/preload/library.h"
#include "tools/guard/preload/stacks/unwind_rules.h"
#include "tools/guard/preload/syscall_gate.h"

#include <errno.h>
#include <stddef.h>
#include <sys/auxv.h>

enum { CACHE_BITS = 14, MOST_OWN_FRAMES = 8 };
enum { DEEPEST_STACK = 64 << 20 }; /* the kernel keeps twice this free below the main thread's */
enum { ROOM_NEEDED = 1280 };       /* by the library, below the program's frame */

static uint64_t cached_steps[1 << CACHE_BITS];
static uint64_t main_top;
static uint64_t spare_stack[2048] __attribute__((aligned(16)));
static bool is_spare_taken;

/* A part of the stack that is known to be readable. */
struct readable {
    uint64_t low, high;
};

static uint64_t step_at(uint64_t pc)
{
    const struct step_cache cache = {cached_steps, CACHE_BITS};
    uint64_t key = pc + step_cache_salt(code_generation);
    uint64_t step = 0;
    if (!step_cache_find(cache, key, &step)) {
        step = unwind_rules_find_step(pc);
        step_cache_keep(cache, key, step);
    }
    return step;
}

/* Gives -EINVAL for a readable page, and -EFAULT for another: the kernel reads the mask before it checks the rest. */
static long probe(uint64_t page)
{
    return gate_call(NEED_PROBE, SYS_rt_sigprocmask, -1, page, 0, sizeof(uint64_t));
}

/* The bytes of AT_RANDOM lie on the main thread's stack, above all its frames. */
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

/* Calls work(first, second, caller) on the stack that ends at `top`. Each processor has it in assembly. */
void *call_on_stack(uint64_t first, uint64_t second, struct caller caller, stack_work *work, void *top);

void *stack_borrow(uint64_t first, uint64_t second, struct caller caller, stack_work *work)
{
    while (__atomic_exchange_n(&is_spare_taken, true, __ATOMIC_ACQUIRE))
        spin_pause();
    caller.stack_pointer = 0;
    void *result = call_on_stack(first, second, caller, work, spare_stack + COUNT_OF(spare_stack));
    __atomic_store_n(&is_spare_taken, false, __ATOMIC_RELEASE);
    return result;
}

void stack_after_fork(void)
{
    is_spare_taken = false;
}

static bool read_word(void *context, uint64_t address, uint64_t *out)
{
    struct readable *readable = context;
    if (address % sizeof *out)
        return false;
    if (address < readable->low || address >= readable->high) {
        uint64_t page = page_of(address);
        if (!page || probe(page) != -EINVAL)
            return false;
        readable->low = page == readable->high ? readable->low : page;
        readable->high = page + PAGE_BYTES;
    }
    *out = *(const uint64_t *)address;
    return true;
}

static bool leave_handler(struct quick_frame *frame, struct readable *readable)
{
    uint64_t saved = frame->sp + SIGNAL_REGISTERS_OFFSET;
    if (!read_word(readable, saved + SIGNAL_WORD_OF_PC * sizeof saved, &frame->pc) ||
        !read_word(readable, saved + SIGNAL_WORD_OF_FP * sizeof saved, &frame->fp) ||
        !read_word(readable, saved + SIGNAL_WORD_OF_SP * sizeof saved, &frame->sp))
        return false;
    frame->pc++; /* as if it were a return address */
    return true;
}

static bool leave_realigned(struct quick_frame *frame, uint64_t step, struct readable *readable)
{
    uint64_t cfa = 0;
    return read_word(readable, frame->fp - (step & STEP_SIZE_MASK), &cfa) && quick_walk_is_above(frame, cfa) &&
           read_word(readable, frame->fp, &frame->fp) && quick_walk_return(frame, cfa, read_word, readable);
}

static bool take_step(struct quick_frame *frame, struct readable *readable)
{
    uint64_t step = step_at(frame->pc - 1);
    if (step & (STEP_FROM_SP | STEP_FROM_FP))
        return quick_walk_step(frame, step, read_word, readable);
    if (step & STEP_REALIGNED)
        return leave_realigned(frame, step, readable);
    return step_is(step, STEP_SIGNAL) && leave_handler(frame, readable);
}

const struct taken_stack *stack_take(struct caller caller)
{
    static THREAD_LOCAL struct taken_stack taken;
    struct quick_frame frame;
    read_own_frame(&frame.pc, &frame.sp, &frame.fp);
    struct readable readable = {frame.sp,
                                is_on_main_stack(frame.sp) ? main_top : align_up(caller.stack_pointer, PAGE_BYTES)};
    for (int count = 0; count < MOST_OWN_FRAMES && frame.sp < caller.stack_pointer && take_step(&frame, &readable);)
        count++;
    uint32_t count = 1;
    taken.frames[0] = caller.return_address;
    while (count < GUARD_MOST_FRAMES && (count > 1 || frame.sp == caller.stack_pointer) && take_step(&frame, &readable))
        taken.frames[count++] = frame.pc;
    taken.count = count;
    return &taken;
}
