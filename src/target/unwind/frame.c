#include "target/unwind/frame.h"

#include "image/code/symbol_extent.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/unwind_step.h"
#include "target/symbols/module_debug_info.h"

const char *frame_symbol(const struct frame *frame)
{
    const struct module *module = frame->module;
    const struct elf_symbol *symbol =
        module && module->image ? symbol_reaching(module_bare_image(module), frame_site(frame) - module->bias) : NULL;
    return symbol ? symbol->name : "";
}

struct dwarf_machine frame_machine(struct snapshot *snapshot, const struct frame *frame)
{
    return (struct dwarf_machine){&frame->registers, snapshot_reader(snapshot), frame->module ? frame->module->bias : 0,
                                  frame->frame_address};
}

struct frame frame_make(const struct snapshot *snapshot, const struct registers *registers, bool is_interrupted)
{
    struct frame frame = {*registers, .is_interrupted = is_interrupted};
    frame.module = space_module_at(snapshot->space, frame_site(&frame));
    return frame;
}

static enum stack_end explain_failure(const struct snapshot *snapshot, const struct unwind_step *step)
{
    if (step->outcome == UNWIND_OUTERMOST)
        return STACK_COMPLETE;
    if (step->outcome == UNWIND_NO_RULES)
        return STACK_NO_RULES;
    bool is_astray = step->frame_address && !snapshot_region_at(snapshot, step->frame_address - 1);
    return is_astray ? STACK_CORRUPT : STACK_UNREADABLE;
}

bool frame_step(struct snapshot *snapshot, struct frame *frame, struct frame *caller, enum stack_end *end)
{
    struct unwind_step step = {UNWIND_NO_RULES};
    struct dwarf_machine machine = frame_machine(snapshot, frame);
    const struct module *module = frame->module;
    if (module && module->image) {
        uint64_t address = frame_site(frame) - module->bias;
        if (!frame_range_at(module->image, address)) /* a live process is stopped, and must not wait for debuginfod */
            module_find_debug_frame(module, !snapshot->process, NULL);
        step = unwind_step(module->image, address, &machine);
    }
    frame->frame_address = step.frame_address;
    frame->is_signal_frame = step.is_signal_frame;
    if (step.outcome != UNWIND_STEPPED) {
        *end = explain_failure(snapshot, &step);
        return false;
    }
    *caller = frame_make(snapshot, &step.caller, step.is_signal_frame);
    /* A handler can have its own stack, and a signal can come of a jump to anywhere. vfork() keeps its return address
     * in a register, and so has a frame of no size. */
    bool rises = frame_sp(caller) > frame_sp(frame) || (frame->is_interrupted && frame_sp(caller) == frame_sp(frame));
    if (step.is_signal_frame || (rises && snapshot_is_code(snapshot, frame_site(caller))))
        return true;
    *end = STACK_CORRUPT;
    return false;
}
