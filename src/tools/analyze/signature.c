#include "tools/analyze/signature.h"

#include "image/unwind/eh_frame.h"

#include <inttypes.h>
#include <string.h>

enum { SIGNIFICANT_FRAMES = 5, RECURSION_START = 8, RECURSION_END = 72 };

static uint64_t hash_function(const struct frame *frame)
{
    const struct module *module = frame->module;
    const char *symbol = frame_symbol(frame);
    if (*symbol)
        return hash_bytes(symbol, strcspn(symbol, "."));
    uint64_t address = frame_site(frame) - module->bias;
    const struct frame_range *range = module->image ? frame_range_at(module->image, address) : NULL;
    return hash_bytes(range ? &range->start : &address, sizeof address);
}

static uint64_t mix(uint64_t first, uint64_t second)
{
    return hash_bytes((uint64_t[]){first, second}, 2 * sizeof first);
}

static uint64_t hash_stack(const struct stack *stack, size_t first)
{
    uint64_t hash = 0;
    for (size_t index = first, taken = 0; index < stack->count && taken < SIGNIFICANT_FRAMES; index++) {
        if (!frame_is_in_runtime(&stack->items[index])) {
            hash = mix(hash, hash_function(&stack->items[index]));
            taken++;
        }
    }
    return hash;
}

/* A recursion can run out of stack in any of its functions, or in one that they call: take them as a set. */
static uint64_t hash_recursion(const struct stack *stack, size_t first)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t index = first + RECURSION_START; index < first + RECURSION_END; index++) {
        uint64_t hash = stack->items[index].module ? hash_function(&stack->items[index]) : 0;
        lowest = smaller(lowest, hash);
        highest = larger(highest, hash);
    }
    return mix(lowest, highest);
}

const char *signature_of(const struct analysis *analysis)
{
    if (analysis->verdict == VERDICT_HEALTHY)
        return NULL;
    const struct stack *stack = &analysis->graph.waiters.items[0]->stack;
    const struct waiters *chain = &analysis->graph.chain;
    size_t first = analysis->crash.frame;
    uint64_t hash = 0;
    if (analysis->verdict == VERDICT_STACK_EXHAUSTION && stack->count > first + 2 * RECURSION_END)
        hash = hash_recursion(stack, first);
    else if (analysis->has_crashed)
        hash = hash_stack(stack, first);
    else /* a sum, since a cycle can be entered anywhere */
        for (size_t index = analysis->verdict == VERDICT_DEADLOCK ? 0 : chain->count - 1; index < chain->count; index++)
            hash += hash_stack(&chain->items[index]->stack, 0);
    return arena_format(&analysis->snapshot->arena, "%s-%016" PRIx64, verdict_key(analysis->verdict), hash);
}
