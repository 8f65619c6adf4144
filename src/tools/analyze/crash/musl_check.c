#include "tools/analyze/crash/musl_check.h"

#include "base/text.h"
#include "image/unwind/eh_frame.h"
#include "target/unwind/code_step.h"
#include "target/unwind/return_address.h"

#include <inttypes.h>
#include <string.h>

enum { LIBRARY_FRAMES = 6, LARGEST_FUNCTION = 1 << 20, LONGEST_TEXT = 1000, MOST_LINES = 1 << 20 };
enum { EXPRESSION, FILE_NAME, LINE, FUNCTION, ASSERT_ARGUMENTS };

/* The symbol of the function that the frame has called, or "". */
static const char *callee_symbol(struct snapshot *snapshot, const struct frame *frame)
{
    uint64_t target = 0;
    if (frame->is_interrupted || frame->is_guess || !return_address_find_call(snapshot, frame_pc(frame), &target))
        return "";
    struct frame callee = {.is_interrupted = true};
    registers_set(&callee.registers, DWARF_PC, code_step_callee(snapshot, target));
    callee.module = space_module_at(snapshot->space, frame_pc(&callee));
    return frame_symbol(&callee);
}

/* The constants that the instructions before the frame's call put in its first arguments; 0 for any other. */
static void read_constant_arguments(struct snapshot *snapshot, const struct frame *frame,
                                    uint64_t out[ASSERT_ARGUMENTS])
{
    const struct module *module = frame->module;
    const struct frame_range *range =
        module && module->image ? frame_range_at(module->image, frame_site(frame) - module->bias) : NULL;
    if (!range || range->end - range->start > LARGEST_FUNCTION)
        return;
    struct machine_instruction each;
    for (uint64_t address = range->start + module->bias;
         snapshot_decode(snapshot, address, &each) && address + each.length < frame_pc(frame); address += each.length) {
        uint64_t named[MOST_NAMED_ADDRESSES];
        for (unsigned index = 0; index < ASSERT_ARGUMENTS; index++)
            if (!decoder_falls_through(&each) ||
                decoder_effect_on(&each, register_of_argument(index)).kind != EFFECT_NONE)
                out[index] = !each.target && decoder_named_addresses(&each, named) == 1 ? named[0] : 0;
    }
}

static const char *constant_text(struct snapshot *snapshot, uint64_t address)
{
    const struct region *region = snapshot_region_at(snapshot, address);
    return region && !region->writable ? snapshot_string(snapshot, address, LONGEST_TEXT) : NULL;
}

const char *musl_assertion(struct snapshot *snapshot, const struct stack *stack)
{
    for (size_t index = 1; index < smaller(stack->count, LIBRARY_FRAMES) && !stack->items[index].is_guess; index++) {
        const char *callee = callee_symbol(snapshot, &stack->items[index]);
        if (*callee && !string_equals(callee, "__assert_fail"))
            continue;
        uint64_t arguments[ASSERT_ARGUMENTS] = {0};
        read_constant_arguments(snapshot, &stack->items[index], arguments);
        const char *expression = constant_text(snapshot, arguments[EXPRESSION]);
        const char *file = constant_text(snapshot, arguments[FILE_NAME]);
        const char *function = constant_text(snapshot, arguments[FUNCTION]);
        if (expression && file && function && arguments[LINE] && arguments[LINE] < MOST_LINES)
            return arena_format(&snapshot->arena, "Assertion failed: %s (%s: %s: %" PRIu64 ")", expression, file,
                                function, arguments[LINE]);
        if (*callee)
            return "Assertion failed";
    }
    return NULL;
}

enum musl_check musl_failed_check(struct snapshot *snapshot, const struct stack *stack)
{
    static const char *const allocator[] = {"free", "malloc", "calloc", "realloc", "aligned_alloc"};
    for (size_t index = 1; index < smaller(stack->count, LIBRARY_FRAMES); index++) {
        const char *callee = callee_symbol(snapshot, &stack->items[index]);
        if (string_starts_with(callee, "__stack_chk_fail"))
            return MUSL_CHECK_STACK;
        for (size_t name = 0; name < COUNT_OF(allocator); name++)
            if (string_equals(callee, allocator[name]))
                return MUSL_CHECK_HEAP;
    }
    return MUSL_CHECK_OTHER;
}
