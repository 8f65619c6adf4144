/* Each thread has a record, runtime.m, and three goroutines that point at it: one for the system stack, which is the
 * record's first member; one for signals; and the one that it runs, whose place in the record differs between versions.
 */
#include "target/unwind/goroutine.h"

#include "image/elf/elf_image.h"
#include "machine/stack_frame.h"
#include "target/unwind/return_address.h"

enum { THREAD_WORDS = 64, SEARCHED_FRAMES = 32 };
enum { STARTING_FRAMES = 256 }; /* bytes that a thread uses before it notes where its system stack ends */

bool module_is_go(const struct module *module)
{
    return module && module->image && elf_image_named_section(module->image, ".go.buildinfo", &(GElf_Shdr){0});
}

static bool holds(const struct goroutine *goroutine, uint64_t address)
{
    return goroutine->stack_start < address && address < goroutine->stack_end;
}

bool goroutine_read(struct snapshot *snapshot, uint64_t address, struct goroutine *out)
{
    return snapshot_read(snapshot, address, out, sizeof *out) && out->self == address &&
           out->stack_start < out->stack_end;
}

bool goroutine_of_frame(struct snapshot *snapshot, const struct frame *frame, struct goroutine *out)
{
    for (unsigned number = 0; number < DWARF_PC; number++)
        if (registers_have(&frame->registers, number) &&
            goroutine_read(snapshot, frame->registers.values[number], out) && holds(out, frame_sp(frame)))
            return true;
    return false;
}

/* The frame pointer is the last member. Before it comes a link register, which is 0, and until Go 1.25 a result. */
struct frame goroutine_saved_frame(struct snapshot *snapshot, const struct goroutine *goroutine)
{
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, goroutine->pc);
    registers_set(&registers, DWARF_SP, goroutine->sp);
    registers_set(&registers, DWARF_FP, goroutine->more[1] ?: goroutine->more[2]);
    return frame_make(snapshot, &registers, !return_address_find_call(snapshot, goroutine->pc, &(uint64_t){0}));
}

/* The goroutine of the system stack, if `frame` is on that. */
static bool find_system_stack(struct snapshot *snapshot, const struct stack *inner, const struct frame *frame,
                              struct goroutine *out)
{
    bool is_found = goroutine_of_frame(snapshot, frame, out);
    for (size_t index = 0; !is_found && index < smaller(inner->count, SEARCHED_FRAMES); index++)
        is_found = inner->items[index].is_interrupted && goroutine_of_frame(snapshot, &inner->items[index], out) &&
                   out->stack_start < frame_sp(frame) && frame_sp(frame) < out->stack_end + STARTING_FRAMES;
    return is_found && snapshot_integer(snapshot, out->thread, WORD_BYTES) == out->self;
}

static bool find_current(struct snapshot *snapshot, const struct goroutine *system, struct goroutine *out)
{
    for (uint64_t word = 0; word < THREAD_WORDS; word++) {
        uint64_t address = snapshot_integer(snapshot, system->thread + word * WORD_BYTES, WORD_BYTES);
        if (address != system->self && goroutine_read(snapshot, address, out) && out->thread == system->thread &&
            holds(out, out->sp))
            return true;
    }
    return false;
}

static bool step_by_frame_pointer(struct snapshot *snapshot, struct frame *frame, struct frame *caller)
{
    uint64_t pointer = frame->registers.values[DWARF_FP];
    uint64_t top = pointer + FRAME_POINTER_TO_CFA;
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, snapshot_integer(snapshot, top - RETURN_ADDRESS_TO_CFA, WORD_BYTES));
    registers_set(&registers, DWARF_SP, top);
    registers_set(&registers, DWARF_FP, snapshot_integer(snapshot, pointer, WORD_BYTES));
    if (pointer < frame_sp(frame) || !snapshot_is_code(snapshot, registers.values[DWARF_PC]))
        return false;
    frame->frame_address = top;
    *caller = frame_make(snapshot, &registers, false);
    return true;
}

bool goroutine_step(struct snapshot *snapshot, const struct stack *inner, struct frame *frame, struct frame *caller,
                    enum stack_end *end)
{
    if (!module_is_go(frame->module))
        return false;
    bool has_pointer = registers_have(&frame->registers, DWARF_FP);
    uint64_t pointer = frame->registers.values[DWARF_FP];
    struct goroutine system;
    bool is_on_system_stack = find_system_stack(snapshot, inner, frame, &system);
    if (!is_on_system_stack && !has_pointer)
        return false;
    if (is_on_system_stack ? has_pointer && holds(&system, pointer) : pointer != 0)
        return step_by_frame_pointer(snapshot, frame, caller);
    struct goroutine current;
    if (is_on_system_stack && find_current(snapshot, &system, &current)) {
        *caller = goroutine_saved_frame(snapshot, &current);
        return true;
    }
    *end = STACK_COMPLETE;
    return false;
}
