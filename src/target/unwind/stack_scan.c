/* Any word on the stack that points just after a call may be a return address, but many are left from calls that have
 * long returned. Two tests sort them out. From a true one, the unwind rules lead on to the thread's first function.
 * And the call before a true one goes to the function of the frame below it. */
#include "target/unwind/stack_scan.h"

#include "arch/x86_64/code/decode.h"
#include "image/code/function.h"
#include "image/unwind/eh_frame.h"
#include "target/symbols/module_names.h"

enum { WORD = 8, LONGEST_CALL = 8, SCANNED_BYTES = 1 << 20, MOST_CANDIDATES = 256, MOST_LOOSE = 32, LONGEST = 4096 };

/* `*target` is 0 for an indirect call. */
static bool find_call(struct snapshot *snapshot, uint64_t address, uint64_t *target)
{
    static const uint8_t lengths[] = {5, 2, 3, 6, 7, 4, LONGEST_CALL}; /* the likeliest first */
    uint8_t code[LONGEST_CALL];
    if (!snapshot_is_code(snapshot, address - 1) || !snapshot_read(snapshot, address - sizeof code, code, sizeof code))
        return false;
    for (size_t index = 0; index < COUNT_OF(lengths); index++) {
        size_t length = lengths[index];
        struct x86_instruction call;
        if (x86_decode(code + sizeof code - length, length, address - length, &call) &&
            call.decoded.mnemonic == ZYDIS_MNEMONIC_CALL && call.decoded.length == length) {
            *target = call.decoded.raw.imm[0].is_relative ? address + call.decoded.raw.imm[0].value.s : 0;
            if (!*target || snapshot_is_code(snapshot, *target))
                return true;
        }
    }
    return false;
}

bool stack_scan_follows_call(struct snapshot *snapshot, uint64_t address)
{
    return find_call(snapshot, address, &(uint64_t){0});
}

/* Or 0. */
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
        struct x86_instruction instruction;
        if (!x86_decode(point->code, point->code_length, point->address, &instruction) ||
            instruction.flow != X86_RETURNS)
            return false;
    }
    return !function.problem;
}

static bool calls_another(struct snapshot *snapshot, const struct frame *caller, const struct frame *callee)
{
    uint64_t target = 0;
    uint64_t start = function_start(callee);
    if (!find_call(snapshot, frame_pc(caller), &target) || !target || !start || target == start || !caller->module ||
        !caller->module->image)
        return false;
    bool is_cold_part = frame_is_built(callee->module->image, start - callee->module->bias);
    return !is_cold_part && only_returns(caller->module, target);
}

/* Appends `frame` and its callers if they hold together to the end. */
static bool follow(struct snapshot *snapshot, struct frame frame, struct stack *out)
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
    for (uint64_t slot = align_up(sp, WORD); slot >= sp && slot < end && candidates.count < MOST_CANDIDATES;
         slot += WORD) {
        uint64_t word = snapshot_integer(snapshot, slot, WORD);
        if (!stack_scan_follows_call(snapshot, word))
            continue;
        struct registers registers = {0};
        registers_set(&registers, DWARF_PC, word);
        registers_set(&registers, DWARF_SP, slot + WORD);
        /* A callee that keeps a frame pointer saves its caller's just here. */
        registers_set(&registers, DWARF_FP, snapshot_integer(snapshot, slot - WORD, WORD));
        struct frame frame = frame_make(snapshot, &registers, false);
        frame.is_guess = true;
        VECTOR_PUSH(&snapshot->arena, &candidates, frame);
    }
    return candidates;
}

/* Below the first candidate that unwinds can be true ones that do not, for want of their frame pointer. */
static void add_callees(struct snapshot *snapshot, const struct stack *candidates, size_t above, struct stack *out)
{
    uint64_t target = 0;
    if (!find_call(snapshot, frame_pc(&candidates->items[above]), &target) || !target)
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
        if (!follow(snapshot, candidates.items[index], &chain))
            continue;
        add_callees(snapshot, &candidates, index, stack);
        VECTOR_EACH(frame, &chain)
            VECTOR_PUSH(&snapshot->arena, stack, *frame);
        return;
    }
    for (size_t index = 0; index < smaller(candidates.count, MOST_LOOSE); index++)
        VECTOR_PUSH(&snapshot->arena, stack, candidates.items[index]);
}
