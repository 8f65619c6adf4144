/* While the routine runs, pthread_once() has a handler and the address of the control word side by side in its frame,
 * so that the word can be reset if the thread is cancelled. It calls the routine through a pointer. */
#include "tools/analyze/hang/once_owner.h"

#include "machine/stack_frame.h"
#include "target/unwind/return_address.h"

enum { LARGEST_FRAME = 256 };

static bool has_handler(struct snapshot *snapshot, uint64_t control, const struct frame *frame)
{
    uint64_t size = smaller(frame->frame_address - frame_sp(frame), LARGEST_FRAME);
    for (uint64_t offset = 0; offset < size; offset += WORD_BYTES) {
        uint64_t handler = snapshot_integer(snapshot, frame_sp(frame) + offset, WORD_BYTES);
        if (snapshot_integer(snapshot, frame_sp(frame) + offset + WORD_BYTES, WORD_BYTES) == control &&
            snapshot_is_code(snapshot, handler) && space_module_at(snapshot->space, handler) == frame->module)
            return true;
    }
    return false;
}

bool once_is_run_by(struct snapshot *snapshot, uint64_t control, const struct module *library,
                    const struct stack *stack)
{
    VECTOR_EACH(frame, stack) {
        uint64_t target = 0;
        if (frame->module == library && !frame->is_interrupted && !frame->is_guess &&
            return_address_find_call(snapshot, frame_pc(frame), &target) && !target &&
            has_handler(snapshot, control, frame))
            return true;
    }
    return false;
}
