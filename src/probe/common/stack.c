/* The stack of the thread in its process: by the tables of probe/stacks.h, and by frame pointers where they have
 * nothing. A step costs two searches and one read, since a saved register is read only when a rule asks for it. */
#include "machine/page.h"
#include "machine/saved_registers.h"
#include "machine/stack_frame.h"
#include "probe/search.h"
#include "probe/stacks.h"

/* Where a register is, unless it is at an address in the process. */
enum { NOWHERE, IN_THREAD };

struct walk {
    u64 scratch;
    u32 next, end; /* where the next address goes, and where the room for them ends */
    u64 pc, sp;
    u64 saved[RT_SAVED_REGISTERS];
    u64 context; /* where all the registers are, if `pc` was interrupted and so is no return address */
    u32 mappings, process;
    u8 cut;
    bool is_guess; /* `mappings` are another process's */
    bool has_used_rule;
    bool is_frameless; /* at a function's entry or exit */
    bool is_in_chain;  /* the last step was by a frame pointer */
};

RT_INLINE struct rt_stacks *stacks(void)
{
    return rt_aligned(RT_CONSTANT(stacks));
}

/* The offset of the rule for an address, or why there is none. */
u64 rt_unwind_rule(u64 mappings, u64 address)
{
    u64 count = ((const struct rt_mappings *)rt_at(mappings))->count;
    const struct rt_mapping *mapping =
        rt_at(rt_search(mappings + sizeof(struct rt_mappings), count, sizeof *mapping, sizeof(u64), address));
    address -= mapping->start;
    if (!count || address >= mapping->size)
        return RT_NO_MAPPING;
    if (!mapping->row_count)
        return RT_NO_TABLE;
    const struct rt_unwind_row *row =
        rt_at(rt_search(mapping->rows, mapping->row_count, sizeof *row, sizeof(u32), address));
    return row->rule;
}

RT_INLINE void ask_for_tables(const struct walk *state)
{
    u32 *wanted = rt_aligned(RT_CONSTANT(stacks)) + offsetof(struct rt_stacks, wanted) +
                  sizeof(u32) * (state->process % RT_WANTED);
    if (RT_READ(*wanted) != state->process)
        RT_READ(*wanted) = state->process;
}

/* Gives 0 for a word that cannot be read. */
RT_INLINE u64 read_word(const struct walk *state, u64 address)
{
    u64 word = state->scratch + offsetof(struct rt_scratch, word);
    return rt_read_user(word, address, sizeof(u64)) ? *(u64 *)rt_at(word) : 0;
}

/* Gives 0 for a register that is lost. */
RT_INLINE u64 read_register(const struct walk *state, u64 number)
{
    if (number == DWARF_SP)
        return state->sp;
    bool is_followed = number == DWARF_FP || number == DWARF_SECOND_FP;
    u64 place = state->context;
    if (is_followed)
        place = number == DWARF_FP ? RT_READ(state->saved[RT_SAVED_FP]) : RT_READ(state->saved[RT_SAVED_SECOND_FP]);
    if (place == IN_THREAD)
        return rt_user_register(state->scratch, kernel_word_of_register(number));
    return place == NOWHERE ? 0 : read_word(state, place + (is_followed ? 0 : 8 * signal_word_of_register(number)));
}

RT_INLINE bool stop(struct walk *state, enum rt_cut cut)
{
    state->cut = cut;
    return false;
}

/* Moves to the caller. A frame of no size is possible only where the return address is in a register. */
RT_INLINE bool ascend(struct walk *state, u64 pc, u64 sp)
{
    if (sp < state->sp + (state->context == NOWHERE))
        return stop(state, RT_CUT_UNREADABLE);
    state->pc = pc;
    state->sp = sp;
    state->context = NOWHERE;
    return true;
}

RT_INLINE bool step_through_signal(struct walk *state)
{
    u64 context = state->sp + SIGNAL_REGISTERS_OFFSET;
    state->context = context;
    state->pc = read_word(state, context + 8L * SIGNAL_WORD_OF_PC);
    state->sp = read_word(state, context + 8L * SIGNAL_WORD_OF_SP);
    state->saved[RT_SAVED_FP] = context + 8L * SIGNAL_WORD_OF_FP;
    state->saved[RT_SAVED_SECOND_FP] = context + 8L * SIGNAL_WORD_OF_SECOND_FP;
    return true;
}

/* A rule that counts from the frame pointer has that as its base. */
RT_INLINE void follow_register(struct walk *state, const struct rt_unwind_rule *rule, unsigned which, u64 base, u64 cfa)
{
    u64 place = rule->saved_places[which];
    if (place == RT_SAVED_LOST)
        state->saved[which] = NOWHERE;
    else if (place != RT_SAVED_UNCHANGED)
        state->saved[which] = (place == RT_SAVED_AT_CFA ? cfa : base) + rule->saved_offsets[which];
}

RT_INLINE bool step_by_rule(struct walk *state, const struct rt_unwind_rule *rule)
{
    state->has_used_rule = true;
    if (rule->kind == RT_UNWIND_OUTERMOST)
        return stop(state, RT_CUT_NONE);
    if (rule->kind == RT_UNWIND_SIGNAL)
        return step_through_signal(state);
    u64 base = read_register(state, rule->base);
    u64 cfa = base + rule->offset;
    if (rule->kind == RT_UNWIND_INDIRECT)
        cfa = read_word(state, cfa) + rule->addend;
    u64 pc = rule->return_register == RT_RETURN_ON_STACK ? read_word(state, cfa - RETURN_ADDRESS_TO_CFA)
                                                         : read_register(state, rule->return_register);
    follow_register(state, rule, RT_SAVED_FP, base, cfa);
    follow_register(state, rule, RT_SAVED_SECOND_FP, base, cfa);
    return ascend(state, pc, cfa);
}

RT_INLINE bool is_address(u64 word)
{
    return word >= PAGE_BYTES && !(word >> USER_ADDRESS_BITS);
}

/* A chain ends in a null pointer. Any other end means that the register held no frame pointer. */
RT_INLINE bool step_by_pointer(struct walk *state, bool was_in_chain)
{
    u64 pointer = read_register(state, DWARF_FP);
    u64 pc = pointer >= state->sp && pointer % 8 == 0
                 ? read_word(state, pointer + FRAME_POINTER_TO_CFA - RETURN_ADDRESS_TO_CFA)
                 : 0;
    if (!is_address(pc))
        return stop(state, !pointer && was_in_chain ? RT_CUT_NONE : RT_CUT_NO_RULE);
    state->saved[RT_SAVED_FP] = pointer;
    state->saved[RT_SAVED_SECOND_FP] = NOWHERE;
    state->is_in_chain = true;
    return ascend(state, pc, pointer + FRAME_POINTER_TO_CFA);
}

RT_INLINE bool step(struct walk *state)
{
    bool was_in_chain = state->is_in_chain;
    bool is_frameless = state->is_frameless;
    state->is_in_chain = state->is_frameless = false;
    u64 found = rt_unwind_rule(state->mappings, state->pc - (state->context == NOWHERE));
    if (found > RT_NO_RULE)
        return step_by_rule(state, rt_at(found));
    if (found == RT_NO_MAPPING)
        ask_for_tables(state);
    /* The code that a table leaves out builds no frame: for example linkage stubs and the middle of clone(). */
    if (is_frameless || (found == RT_NO_RULE && state->context != NOWHERE)) {
        u64 top = read_word(state, state->sp);
        if (is_frameless || rt_unwind_rule(state->mappings, top - 1) > RT_NO_RULE)
            return ascend(state, top, state->sp + ENTRY_SP_TO_CFA);
    }
    return step_by_pointer(state, was_in_chain);
}

RT_LOOP(add_caller, struct walk)
{
    if (!step(state))
        return false;
    if (!is_address(state->pc))
        return stop(state, RT_CUT_UNREADABLE);
    if (state->next >= state->end)
        return stop(state, RT_CUT_TOO_DEEP);
    *(u64 *)rt_at(state->next) = state->pc;
    state->next += 8;
    return true;
}

RT_INLINE void find_mappings(struct walk *state)
{
    u64 set = offsetof(struct rt_stacks, processes) + sizeof(union rt_process) * rt_first_in_set(state->process);
    state->mappings = rt_mappings_in_set(rt_aligned(RT_CONSTANT(stacks) + set), state->process);
    if (!state->mappings) {
        state->mappings = stacks()->inherited;
        state->is_guess = true;
        ask_for_tables(state);
    }
}

/* Writes at most `most` addresses, and returns how many. Leaves in the loop's state whether they are all. */
u64 rt_user_frames(u64 scratch, u64 to, u64 most)
{
    struct rt_scratch *firing = rt_scratch(scratch);
    u32 process = rt_pid(scratch);
    u64 count = rt_quick_frames(scratch, to, most);
    struct walk *state = rt_loop_state(scratch);
    if (count) {
        state->process = process;
        state->cut = count > most ? RT_CUT_TOO_DEEP : RT_CUT_NONE;
        return rt_min(count, most);
    }
    *state = (struct walk){.scratch = scratch,
                           .next = to + 8,
                           .end = to + 8 * most,
                           .saved = {IN_THREAD, IN_THREAD},
                           .context = IN_THREAD};
    state->process = process;
    state->is_frameless = firing->stack_pointer && !(firing->flags & RT_FIRING_KERNEL_STACK);
    state->pc = rt_user_register(scratch, KERNEL_WORD_OF_PC);
    state->sp = rt_user_register(scratch, KERNEL_WORD_OF_SP);
    if (state->pc) {
        *(u64 *)rt_at(to) = state->pc;
        find_mappings(state);
        rt_repeat(most, add_caller, state);
    } else {
        state->next = to;
    }
    firing->fault = RT_FAULT_NONE;
    /* Only a walk that succeeds shows that the process is a child, and the tables were the right ones. */
    if (state->is_guess && state->has_used_rule && state->cut > RT_CUT_TOO_DEEP) {
        state->cut = RT_CUT_NO_RULE;
        return 1;
    }
    return (state->next - to) / 8;
}

/* Writes a FIELD_USER_STACK, and returns its end. Unless `wants_all`, reaching `most` is no cut. */
u64 rt_append_user_stack(u64 scratch, u64 to, u64 most, u64 wants_all)
{
    u64 count = rt_user_frames(scratch, to + 16, most);
    const struct walk *state = rt_loop_state(scratch);
    if (state->cut && (wants_all || count < most))
        *(u64 *)rt_at(to + 16 + 8 * count++) = RT_CUT_MARK + state->cut;
    *(u64 *)rt_at(to) = state->process;
    *(u64 *)rt_at(to + 8) = count;
    return to + 16 + 8 * count;
}

u64 rt_ustackdepth(u64 scratch)
{
    return rt_user_frames(scratch, rt_work(scratch), RT_CONSTANT(most_frames));
}

struct digest {
    u64 frames, hash;
};

RT_LOOP(digest_frame, struct digest)
{
    state->hash = rt_stack_hash(state->hash, *(u64 *)rt_at(state->frames + 8 * index));
    return true;
}

/* Never 0, so that a variable can hold it. */
u64 rt_ustackhash(u64 scratch)
{
    u64 count = rt_user_frames(scratch, rt_work(scratch), RT_CONSTANT(most_frames));
    struct digest *state = rt_loop_state(scratch);
    *state = (struct digest){rt_work(scratch), 0};
    rt_repeat(count, digest_frame, state);
    return state->hash | 1;
}

u64 rt_ucaller(u64 scratch)
{
    return rt_user_frames(scratch, rt_work(scratch), 2) > 1 ? *(u64 *)rt_at(rt_work(scratch) + 8) : 0;
}
