/* Probes take the same steps, in probe/walk.h. */
#include "target/unwind/go_step.h"

#include "image/go/go_unwind.h"
#include "machine/goroutine_abi.h"
#include "machine/stack_frame.h"
#include "target/unwind/code_step.h"
#include "target/unwind/goroutine.h"

enum { SYSTEM_FRAMES = 64 }; /* more than the scheduler has on a stack */

static uint64_t word_at(struct snapshot *snapshot, uint64_t address)
{
    return snapshot_integer(snapshot, address, WORD_BYTES);
}

static uint64_t register_of(const struct frame *frame, unsigned number)
{
    return registers_have(&frame->registers, number) ? frame->registers.values[number] : 0;
}

static struct unwind_rule rule_of(const struct frame *frame)
{
    const struct module *module = frame->module;
    return module && module->image ? go_unwind_rule_at(module->image, frame_site(frame) - module->bias)
                                   : (struct unwind_rule){0};
}

/* The runtime.m of the frame's thread, or 0. */
static uint64_t find_thread(struct snapshot *snapshot, const struct frame *frame)
{
    uint64_t thread = word_at(snapshot, register_of(frame, DWARF_GOROUTINE) + GOROUTINE_THREAD);
    return word_at(snapshot, word_at(snapshot, thread) + GOROUTINE_THREAD) == thread ? thread : 0;
}

/* Each callback has a frame on the system stack too, which starts with the place of the one before. For a goroutine
 * that is on no thread, the frame on its own stack leads past the C code. */
static uint64_t find_callback(struct snapshot *snapshot, const struct stack *inner, const struct frame *frame)
{
    uint64_t thread = find_thread(snapshot, frame);
    if (!thread)
        return frame_sp(frame);
    uint64_t called_c = 0;
    for (size_t index = inner->count; index-- > 0;) {
        struct unwind_rule rule = rule_of(&inner->items[index]);
        if (rule.kind == UNWIND_KIND_GO_CALLED_BACK)
            return word_at(snapshot, inner->items[index].frame_address - rule.addend);
        if (rule.kind == UNWIND_KIND_GO_CALLS_C)
            called_c = frame_sp(&inner->items[index]);
    }
    uint64_t newest = word_at(snapshot, word_at(snapshot, thread) + GOROUTINE_SAVED_SP);
    return newest < called_c ? word_at(snapshot, newest) : newest;
}

static uint64_t find_call_of_c(struct snapshot *snapshot, uint64_t saved)
{
    uint64_t goroutine = word_at(snapshot, saved + WORD_BYTES);
    return goroutine ? word_at(snapshot, goroutine + GOROUTINE_STACK_END) - word_at(snapshot, saved)
                     : word_at(snapshot, saved);
}

/* Go's code preserves no register but these two. */
static bool move_to(struct snapshot *snapshot, struct frame *frame, const struct unwind_rule *rule, uint64_t pc,
                    struct frame *caller, enum stack_end *end)
{
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, pc);
    registers_set(&registers, DWARF_SP, frame->frame_address);
    if (rule->saved_places[SAVED_FP] == SAVED_AT_CFA)
        registers_set(&registers, DWARF_FP, word_at(snapshot, frame->frame_address + rule->saved_offsets[SAVED_FP]));
    else if (rule->saved_places[SAVED_FP] == SAVED_UNCHANGED && registers_have(&frame->registers, DWARF_FP))
        registers_set(&registers, DWARF_FP, register_of(frame, DWARF_FP));
    if (registers_have(&frame->registers, DWARF_GOROUTINE))
        registers_set(&registers, DWARF_GOROUTINE, register_of(frame, DWARF_GOROUTINE));
    *caller = frame_make(snapshot, &registers, rule->kind == UNWIND_KIND_GO_INJECTED);
    if (snapshot_is_code(snapshot, frame_site(caller)))
        return true;
    bool is_read = snapshot_read(snapshot, frame->frame_address - RETURN_ADDRESS_TO_CFA, &(char){0}, 1);
    *end = is_read ? STACK_CORRUPT : STACK_UNREADABLE;
    return false;
}

static bool return_from(struct snapshot *snapshot, struct frame *frame, const struct unwind_rule *rule, uint64_t cfa,
                        struct frame *caller, enum stack_end *end)
{
    frame->frame_address = cfa;
    return move_to(snapshot, frame, rule, word_at(snapshot, cfa - RETURN_ADDRESS_TO_CFA), caller, end);
}

static bool has_scheduled(const struct stack *inner)
{
    for (size_t index = 0; index < smaller(inner->count, SYSTEM_FRAMES); index++)
        if (rule_of(&inner->items[index]).kind == UNWIND_KIND_GO_SCHEDULES)
            return true;
    return false;
}

static bool step_to_goroutine(struct snapshot *snapshot, const struct stack *inner, struct frame *frame,
                              struct unwind_rule rule, struct frame *caller, enum stack_end *end)
{
    uint64_t thread = find_thread(snapshot, frame);
    if (!thread)
        return goroutine_step(snapshot, inner, frame, caller, end);
    uint64_t goroutine = word_at(snapshot, thread + rule.offset);
    if (!goroutine || has_scheduled(inner)) {
        *end = STACK_COMPLETE;
        return false;
    }
    uint64_t sp = word_at(snapshot, goroutine + GOROUTINE_SAVED_SP);
    if (rule.kind == UNWIND_KIND_GO_SYSTEM_STACK)
        return return_from(snapshot, frame, &rule, sp + rule.addend, caller, end);
    rule.saved_places[SAVED_FP] = SAVED_LOST;
    frame->frame_address = sp;
    return move_to(snapshot, frame, &rule, word_at(snapshot, goroutine + GOROUTINE_SAVED_PC), caller, end);
}

static bool step(struct snapshot *snapshot, const struct stack *inner, struct frame *frame, struct unwind_rule rule,
                 struct frame *caller, enum stack_end *end)
{
    struct registers registers = {0};
    *end = STACK_UNREADABLE;
    switch (rule.kind) {
    case UNWIND_KIND_OUTERMOST:
        *end = STACK_COMPLETE;
        return false;
    case UNWIND_KIND_SIGNAL:
        if (!code_step_from_handler(snapshot, frame, &registers))
            return false;
        *caller = frame_make(snapshot, &registers, true);
        return true;
    case UNWIND_KIND_GO_SYSTEM_STACK:
    case UNWIND_KIND_GO_SUSPENDED:
        return step_to_goroutine(snapshot, inner, frame, rule, caller, end);
    case UNWIND_KIND_GO_CALLS_C:
        return return_from(snapshot, frame, &rule,
                           find_call_of_c(snapshot, frame_sp(frame) + rule.offset) + rule.addend, caller, end);
    case UNWIND_KIND_GO_CALLED_BACK:
        return return_from(snapshot, frame, &rule, find_callback(snapshot, inner, frame) + rule.addend, caller, end);
    default:
        return registers_have(&frame->registers, rule.base) &&
               return_from(snapshot, frame, &rule, register_of(frame, rule.base) + rule.offset, caller, end);
    }
}

bool go_step(struct snapshot *snapshot, const struct stack *inner, struct frame *frame, struct frame *caller,
             enum stack_end *end, bool *goes_on)
{
    struct unwind_rule rule = rule_of(frame);
    *goes_on = rule.kind && step(snapshot, inner, frame, rule, caller, end);
    return rule.kind;
}
