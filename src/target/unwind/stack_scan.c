/* Any word on the stack that points just after a call may be a return address, but many are left from calls that have
 * long returned. Two tests sort them out. From a true one, the unwind rules lead on to the thread's first function.
 * And the call before a true one goes to the function of the frame below it. */
#include "target/unwind/stack_scan.h"

#include "image/code/function_points.h"
#include "image/unwind/eh_frame.h"
#include "machine/stack_frame.h"
#include "target/symbols/module_debug_info.h"
#include "target/unwind/return_address.h"

enum { SCANNED_BYTES = 1 << 20, MOST_CANDIDATES = 256, MOST_LOOSE = 32, LONGEST = 4096 };

/* 0 if .eh_frame does not cover the frame. */
static uint64_t function_start(const struct frame *frame)
{
    const struct module *module = frame->module;
    const struct frame_range *range =
        module && module->image ? frame_range_at(module->image, frame_site(frame) - module->bias) : NULL;
    return range ? range->start + module->bias : 0;
}

/* Whether the function at `address` surely runs no other in its place, as a tail call or the PLT would. */
static bool only_returns(const struct module *module, uint64_t address)
{
    const struct frame_range *range = frame_range_at(module->image, address - module->bias);
    if (!range || range->start != address - module->bias)
        return false;
    SCOPED(arena_free) struct arena arena = {0};
    struct function function = function_examine(module_bare_image(module), range->start, &arena);
    VECTOR_EACH(point, &function.exits) {
        struct machine_instruction instruction;
        if (!decoder_decode(point->code, point->code_length, point->address, &instruction) ||
            instruction.flow != CONTROL_RETURNS)
            return false;
    }
    return !function.problem;
}

static bool calls_another(struct snapshot *snapshot, const struct frame *caller, const struct frame *callee)
{
    uint64_t target = 0;
    uint64_t start = function_start(callee);
    if (!return_address_find_call(snapshot, frame_pc(caller), &target) || !target || !start || target == start ||
        !caller->module || !caller->module->image)
        return false;
    bool is_cold_part = frame_is_built(callee->module->image, start - callee->module->bias);
    return !is_cold_part && only_returns(caller->module, target);
}

/* Appends `frame` and its callers if they unwind consistently to the end of the stack. */
static bool unwind_to_end(struct snapshot *snapshot, struct frame frame, struct stack *out)
{
    size_t known = out->count;
    enum stack_end end = STACK_CORRUPT;
    while (out->count - known < LONGEST) {
        struct frame caller;
        bool goes_on = frame_step(snapshot, &frame, &caller, &end);
        frame.is_guess = true;
        VECTOR_PUSH(&snapshot->arena, out, frame);
        if (!goes_on)
            break;
        if (!caller.is_interrupted && calls_another(snapshot, &caller, &frame))
            break;
        frame = caller;
    }
    if (end != STACK_COMPLETE)
        out->count = known;
    return end == STACK_COMPLETE;
}

static struct stack find_candidates(struct snapshot *snapshot, uint64_t sp)
{
    struct stack candidates = {0};
    const struct region *region = snapshot_region_at(snapshot, sp);
    uint64_t end = region ? sp + smaller(region->end - sp, SCANNED_BYTES) : 0;
    for (uint64_t slot = align_up(sp, WORD_BYTES); slot >= sp && slot < end && candidates.count < MOST_CANDIDATES;
         slot += WORD_BYTES) {
        uint64_t word = snapshot_integer(snapshot, slot, WORD_BYTES);
        if (!return_address_find_call(snapshot, word, &(uint64_t){0}))
            continue;
        struct registers registers = return_address_caller_at(snapshot, slot);
        struct frame frame = frame_make(snapshot, &registers, false);
        frame.is_guess = true;
        VECTOR_PUSH(&snapshot->arena, &candidates, frame);
    }
    return candidates;
}

/* Below the first candidate that unwinds there may be real frames that do not, because their frame pointer is lost. */
static void add_callees(struct snapshot *snapshot, const struct stack *candidates, size_t above, struct stack *out)
{
    uint64_t target = 0;
    if (!return_address_find_call(snapshot, frame_pc(&candidates->items[above]), &target) || !target)
        return;
    for (size_t index = above; index-- > 0;) {
        if (function_start(&candidates->items[index]) == target) {
            add_callees(snapshot, candidates, index, out);
            VECTOR_PUSH(&snapshot->arena, out, candidates->items[index]);
            return;
        }
    }
}

void stack_scan(struct snapshot *snapshot, struct stack *stack)
{
    const struct frame last = stack->items[stack->count - 1];
    /* What lies within a frame of known size is its variables, not its callers. */
    bool has_size = last.frame_address > frame_sp(&last) && last.frame_address - frame_sp(&last) < SCANNED_BYTES;
    struct stack candidates = find_candidates(snapshot, has_size ? last.frame_address : frame_sp(&last));
    struct stack chain = {0};
    for (size_t index = 0; index < candidates.count; index++) {
        if (!unwind_to_end(snapshot, candidates.items[index], &chain))
            continue;
        add_callees(snapshot, &candidates, index, stack);
        VECTOR_EACH(frame, &chain)
            VECTOR_PUSH(&snapshot->arena, stack, *frame);
        return;
    }
    for (size_t index = 0; index < smaller(candidates.count, MOST_LOOSE); index++)
        VECTOR_PUSH(&snapshot->arena, stack, candidates.items[index]);
}
