/* The stack of the thread in its process, by frame pointers. */
#include "runtime/runtime.h"

enum { REGISTER_FRAME_POINTER = 4, REGISTER_PC = 16 }; /* words of struct pt_regs */

struct walk {
    u64 next;    /* where the next return address goes */
    u64 pointer; /* the frame pointer */
    u64 saved[2], saved_at;
};

RT_LOOP(follow_frame, struct walk)
{
    if (!rt_read_user(state->saved_at, state->pointer, sizeof state->saved) || !state->saved[1])
        return false;
    *(u64 *)rt_at(state->next) = state->saved[1];
    state->next += 8;
    bool rises = state->saved[0] > state->pointer;
    state->pointer = state->saved[0];
    return rises;
}

/* Writes at most `most` addresses, and returns how many. */
u64 rt_user_frames(u64 frame, u64 to, u64 most)
{
    struct rt_frame *firing = rt_frame(frame);
    u64 pc = rt_user_register(frame, REGISTER_PC);
    struct walk *state = rt_loop_state(frame);
    *state = (struct walk){.next = to + 8, .pointer = rt_user_register(frame, REGISTER_FRAME_POINTER)};
    state->saved_at = frame + offsetof(struct rt_frame, loops) + offsetof(struct walk, saved);
    firing->fault = RT_FAULT_NONE;
    if (!pc)
        return 0;
    *(u64 *)rt_at(to) = pc;
    /* At an entry or a return the function has no frame, and its return address is on top of the stack. */
    if (firing->stack_pointer && most > 1 && rt_read_user(state->next, firing->stack_pointer, 8))
        state->next += 8;
    rt_repeat(most - (state->next - to) / 8, follow_frame, state);
    return (state->next - to) / 8;
}

/* Writes a FIELD_USER_STACK, and returns its end. */
u64 rt_append_user_stack(u64 frame, u64 to, u64 most)
{
    u64 count = rt_user_frames(frame, to + 16, most);
    *(u64 *)rt_at(to) = rt_pid(frame);
    *(u64 *)rt_at(to + 8) = count;
    return to + 16 + 8 * count;
}

u64 rt_ustackdepth(u64 frame)
{
    return rt_user_frames(frame, rt_work(frame), RT_CONSTANT(most_frames));
}

u64 rt_ucaller(u64 frame)
{
    return rt_user_frames(frame, rt_work(frame), 2) > 1 ? *(u64 *)rt_at(rt_work(frame) + 8) : 0;
}
