/* libgcc unwinds by the tables, which is right without frame pointers but costs more than all else in an allocation.
 * So each step that it makes is remembered: from this return address, the next lies so far up the stack. A stack whose
 * every step is known is then read directly. A frame with a frame pointer may vary in size, so its step is remembered
 * only for the same stack pointer. */
#include "diagnose/preload/stacks.h"

#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

enum { DWARF_RBP = 6, STEP_BITS = 16, DISTANCE_BITS = 20, BUCKET_BITS = 16, DEPOT_WORDS = 32 << 20 };
#define DISTANCE_MASK ((UINT64_C(1) << DISTANCE_BITS) - 1)

/* The top of a hash and a distance, 0 for the outermost frame, in one word so that threads need no lock. */
static uint64_t steps[1 << STEP_BITS];

static uint64_t mix(uint64_t first, uint64_t second)
{
    unsigned __int128 product = (unsigned __int128)(first ^ 0x9e3779b97f4a7c15) * (second ^ 0xd1b54a32d192ed03);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static void remember_step(struct caller from, bool may_vary, uint64_t distance)
{
    uint64_t hash = mix(from.return_address, may_vary ? from.stack_pointer : 0);
    if (distance <= DISTANCE_MASK)
        __atomic_store_n(&steps[hash % (1 << STEP_BITS)], (hash & ~DISTANCE_MASK) | distance, __ATOMIC_RELAXED);
}

static bool recall_step(uint64_t return_address, uint64_t stack_pointer, uint64_t *step)
{
    uint64_t hash = mix(return_address, stack_pointer);
    *step = __atomic_load_n(&steps[hash % (1 << STEP_BITS)], __ATOMIC_RELAXED);
    return (*step ^ hash) <= DISTANCE_MASK;
}

static bool retrace(struct caller caller, struct taken_stack *out)
{
    for (out->count = 0; out->count < GUARD_MOST_FRAMES;) {
        uint64_t step = 0;
        if (!recall_step(caller.return_address, 0, &step) &&
            !recall_step(caller.return_address, caller.stack_pointer, &step))
            return false;
        out->frames[out->count++] = caller.return_address;
        if (!(step & DISTANCE_MASK))
            break;
        caller.stack_pointer += step & DISTANCE_MASK;
        caller.return_address = ((const uint64_t *)caller.stack_pointer)[-1];
    }
    return true;
}

/* For an address without tables, libgcc reads the code there, and faults if its library has been unloaded. So the
 * linker sends its search here, where such an address gets the tables of a function that has no caller. */
struct table_bases {
    void *text, *data, *function;
};

const void *__real__Unwind_Find_FDE(void *address, struct table_bases *bases);
const void *__wrap__Unwind_Find_FDE(void *address, struct table_bases *bases);
__attribute__((visibility("hidden"))) extern char dead_end[];
__asm__(".pushsection .text; dead_end: .cfi_startproc; .cfi_undefined rip; ud2; .cfi_endproc; .popsection");

const void *__wrap__Unwind_Find_FDE(void *address, struct table_bases *bases)
{
    const void *entry = __real__Unwind_Find_FDE(address, bases);
    if (entry)
        return entry;
    entry = __real__Unwind_Find_FDE(dead_end, bases);
    bases->function = address;
    return entry;
}

struct walk {
    struct caller last;
    struct taken_stack *out;
    uint64_t last_rbp;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *state)
{
    struct walk *walk = state;
    int was_interrupted = 0;
    struct caller caller = {_Unwind_GetIPInfo(context, &was_interrupted), _Unwind_GetCFA(context)};
    if (!walk->out->count && caller.stack_pointer != walk->last.stack_pointer)
        return _URC_NO_REASON; /* one of the library's own frames */
    bool may_vary = walk->last_rbp >= walk->last.stack_pointer && walk->last_rbp < caller.stack_pointer;
    if (walk->out->count && !was_interrupted)
        remember_step(walk->last, may_vary,
                      caller.return_address ? caller.stack_pointer - walk->last.stack_pointer : 0);
    if (!caller.return_address || walk->out->count == GUARD_MOST_FRAMES)
        return _URC_END_OF_STACK;
    walk->out->frames[walk->out->count++] = caller.return_address;
    walk->last = caller;
    walk->last_rbp = _Unwind_GetGR(context, DWARF_RBP);
    return _URC_NO_REASON;
}

void stack_take(struct caller caller, struct taken_stack *out)
{
    if (retrace(caller, out))
        return;
    out->count = 0;
    _Unwind_Backtrace(visit, &(struct walk){caller, out});
}

static uint64_t *depot;
static uint32_t depot_used = 1;
static uint32_t buckets[1 << BUCKET_BITS];

uint64_t depot_create(void)
{
    void *memory = mmap(NULL, DEPOT_WORDS * sizeof *depot, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    depot = memory == MAP_FAILED ? NULL : memory;
    return (uint64_t)depot;
}

uint32_t depot_keep(const struct taken_stack *stack)
{
    uint64_t hash = 0;
    for (uint32_t index = 0; index < stack->count; index++)
        hash = hash * 31 + stack->frames[index];
    uint32_t *bucket = &buckets[mix(hash, 0) % (1 << BUCKET_BITS)];
    size_t size = stack->count * sizeof *stack->frames;
    for (uint32_t index = *bucket; index;) {
        const struct guard_stack *kept = (const struct guard_stack *)&depot[index];
        if (kept->count == stack->count && memcmp(kept->frames, stack->frames, size) == 0)
            return index;
        index = kept->next;
    }
    if (!depot || depot_used + 1 + stack->count > DEPOT_WORDS)
        return 0;
    struct guard_stack *added = (struct guard_stack *)&depot[depot_used];
    *added = (struct guard_stack){*bucket, stack->count};
    memcpy(added->frames, stack->frames, size);
    *bucket = depot_used;
    depot_used += 1 + stack->count;
    return *bucket;
}
