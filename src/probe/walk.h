/* The steps from a frame to its caller: by unwind rules, and by frame pointers where there are none. A saved register
 * is read only when a rule asks for it. Probes take these steps on a live stack, and the tracer on a copy, so this
 * header is compiled both to BPF and natively. */
#pragma once

#include "machine/goroutine_abi.h"
#include "machine/saved_registers.h"
#include "machine/stack_frame.h"
#include "probe/walk_state.h"

#define WALK_INLINE static inline __attribute__((always_inline))

/* Whoever includes this defines these four. The first gives 0 for a word that cannot be read, and the second takes
 * DWARF's numbers. The third gives RT_NO_RULE or one of its kin, or a greater number for the fourth. */
WALK_INLINE uint64_t walk_read(const struct walk *state, uint64_t address);
WALK_INLINE uint64_t walk_thread_register(const struct walk *state, uint64_t number);
WALK_INLINE uint64_t walk_find_rule(struct walk *state, uint64_t address);
WALK_INLINE const struct rt_unwind_rule *walk_rule(const struct walk *state, uint64_t found);

/* Gives 0 for a register that is lost. */
WALK_INLINE uint64_t walk_register(const struct walk *state, uint64_t number)
{
    if (number == DWARF_SP)
        return state->sp;
    bool is_followed = number == DWARF_FP || number == DWARF_SECOND_FP;
    uint64_t place = state->context;
    const volatile uint64_t *saved = state->saved; /* so that the verifier sees no computed index */
    if (is_followed)
        place = number == DWARF_FP ? saved[RT_SAVED_FP] : saved[RT_SAVED_SECOND_FP];
    if (number == DWARF_GOROUTINE) {
        place = state->goroutine;
        is_followed = true;
    }
    if (place == WALK_IN_THREAD)
        return walk_thread_register(state, number);
    return place == WALK_NOWHERE ? 0
                                 : walk_read(state, place + (is_followed ? 0 : 8 * signal_word_of_register(number)));
}

WALK_INLINE bool walk_stop(struct walk *state, enum rt_cut cut)
{
    state->cut = cut;
    return false;
}

WALK_INLINE bool walk_move(struct walk *state, uint64_t pc, uint64_t sp)
{
    state->pc = pc;
    state->sp = sp;
    state->context = WALK_NOWHERE;
    return true;
}

/* Moves to a caller on the same stack. A frame of no size is possible only where the return address is in a register.
 */
WALK_INLINE bool walk_ascend(struct walk *state, uint64_t pc, uint64_t sp)
{
    if (sp < state->sp + (state->context == WALK_NOWHERE))
        return walk_stop(state, RT_CUT_UNREADABLE);
    return walk_move(state, pc, sp);
}

WALK_INLINE bool walk_through_signal(struct walk *state)
{
    uint64_t context = state->sp + SIGNAL_REGISTERS_OFFSET;
    state->context = context;
    state->pc = walk_read(state, context + 8L * SIGNAL_WORD_OF_PC);
    state->sp = walk_read(state, context + 8L * SIGNAL_WORD_OF_SP);
    state->saved[RT_SAVED_FP] = context + 8L * SIGNAL_WORD_OF_FP;
    state->saved[RT_SAVED_SECOND_FP] = context + 8L * SIGNAL_WORD_OF_SECOND_FP;
    state->goroutine = context + 8L * SIGNAL_WORD_OF_GOROUTINE;
    return true;
}

/* A rule that counts from the frame pointer has that as its base. After an epilogue, rules still give the
 * places from which registers were popped, which a probe has since written over. */
WALK_INLINE void walk_follow_register(struct walk *state, const struct rt_unwind_rule *rule, unsigned which,
                                      uint64_t base, uint64_t cfa)
{
    uint64_t place = rule->saved_places[which];
    if (place == RT_SAVED_LOST)
        state->saved[which] = WALK_NOWHERE;
    else if (place != RT_SAVED_UNCHANGED && cfa != state->sp + ENTRY_SP_TO_CFA)
        state->saved[which] = (place == RT_SAVED_AT_CFA ? cfa : base) + rule->saved_offsets[which];
}

/* The record that Go's runtime has of the thread, or 0. */
WALK_INLINE uint64_t walk_go_thread(const struct walk *state)
{
    uint64_t thread = walk_read(state, walk_register(state, DWARF_GOROUTINE) + GOROUTINE_THREAD);
    return walk_read(state, walk_read(state, thread) + GOROUTINE_THREAD) == thread ? thread : 0;
}

/* Each callback has a frame on the system stack too, which starts with the place of the one before. The newest may have
 * been passed already, if it is just starting or ending. */
WALK_INLINE uint64_t walk_to_callback(struct walk *state, uint64_t thread)
{
    uint64_t frame = walk_read(state, state->callback ?: walk_read(state, thread) + GOROUTINE_SAVED_SP);
    return state->callback = frame < state->called_c ? walk_read(state, frame) : frame;
}

/* Moves from one of the stacks of a thread of Go's to another. target/unwind/go_step.c does the same in a snapshot. */
WALK_INLINE bool walk_between_stacks(struct walk *state, const struct rt_unwind_rule *rule)
{
    uint64_t kind = rule->kind;
    uint64_t thread = kind == RT_UNWIND_GO_CALLS_C ? 0 : walk_go_thread(state);
    uint64_t sp = state->sp;
    if (kind == RT_UNWIND_GO_CALLS_C) {
        uint64_t goroutine = walk_read(state, sp + rule->offset + WORD_BYTES);
        state->called_c = sp;
        sp = walk_read(state, sp + rule->offset);
        sp = goroutine ? walk_read(state, goroutine + GOROUTINE_STACK_END) - sp : sp;
    } else if (kind == RT_UNWIND_GO_CALLED_BACK) {
        sp = thread ? walk_to_callback(state, thread) : sp; /* from where it is, a frame leads past the C code */
    } else {
        uint64_t goroutine = thread ? walk_read(state, thread + rule->offset) : 0;
        if (!goroutine || state->has_scheduled)
            return walk_stop(state, thread ? RT_CUT_NONE : RT_CUT_NO_RULE);
        sp = walk_read(state, goroutine + GOROUTINE_SAVED_SP);
        /* After a panic is recovered, the pc is no return address. Where it is one, its rule is that of the call. */
        state->is_preempted = kind == RT_UNWIND_GO_SUSPENDED;
        if (kind == RT_UNWIND_GO_SUSPENDED)
            return walk_move(state, walk_read(state, goroutine + GOROUTINE_SAVED_PC), sp);
    }
    uint64_t cfa = sp + rule->addend;
    if (rule->saved_places[RT_SAVED_FP] == RT_SAVED_AT_CFA)
        state->saved[RT_SAVED_FP] = cfa + rule->saved_offsets[RT_SAVED_FP];
    return walk_move(state, walk_read(state, cfa - RETURN_ADDRESS_TO_CFA), cfa);
}

WALK_INLINE bool walk_by_rule(struct walk *state, const struct rt_unwind_rule *rule)
{
    if (rule->kind == RT_UNWIND_OUTERMOST)
        return walk_stop(state, RT_CUT_NONE);
    if (rule->kind == RT_UNWIND_SIGNAL)
        return walk_through_signal(state);
    if (rule->kind >= RT_UNWIND_GO_CALLS_C)
        return walk_between_stacks(state, rule);
    uint64_t base = walk_register(state, rule->base);
    uint64_t cfa = base + rule->offset;
    if (rule->kind == RT_UNWIND_INDIRECT)
        cfa = walk_read(state, cfa) + rule->addend;
    uint64_t pc = rule->return_register == RT_RETURN_ON_STACK ? walk_read(state, cfa - RETURN_ADDRESS_TO_CFA)
                                                              : walk_register(state, rule->return_register);
    walk_follow_register(state, rule, RT_SAVED_FP, base, cfa);
    walk_follow_register(state, rule, RT_SAVED_SECOND_FP, base, cfa);
    if (rule->goroutine_depth && cfa != state->sp + ENTRY_SP_TO_CFA)
        state->goroutine = cfa - WORD_BYTES * (uint64_t)rule->goroutine_depth;
    state->has_scheduled |= rule->kind == RT_UNWIND_GO_SCHEDULES;
    state->is_preempted = rule->kind == RT_UNWIND_GO_INJECTED;
    return rule->kind == RT_UNWIND_GO_REBASED ? walk_move(state, pc, cfa) : walk_ascend(state, pc, cfa);
}

WALK_INLINE bool walk_is_address(uint64_t word)
{
    return word >= PAGE_BYTES && !(word >> USER_ADDRESS_BITS);
}

/* A chain ends in a null pointer. Any other end means that the register held no frame pointer. */
WALK_INLINE bool walk_by_pointer(struct walk *state, bool was_in_chain)
{
    uint64_t pointer = walk_register(state, DWARF_FP);
    uint64_t pc = pointer >= state->sp && pointer % 8 == 0
                      ? walk_read(state, pointer + FRAME_POINTER_TO_CFA - RETURN_ADDRESS_TO_CFA)
                      : 0;
    if (!walk_is_address(pc))
        return walk_stop(state, !pointer && was_in_chain ? RT_CUT_NONE : RT_CUT_NO_RULE);
    state->saved[RT_SAVED_FP] = pointer;
    state->saved[RT_SAVED_SECOND_FP] = WALK_NOWHERE;
    state->is_in_chain = true;
    return walk_ascend(state, pc, pointer + FRAME_POINTER_TO_CFA);
}

WALK_INLINE bool walk_await_table(struct walk *state)
{
    state->lacks_table = true;
    return walk_stop(state, RT_CUT_NO_RULE);
}

WALK_INLINE bool walk_by_any_means(struct walk *state)
{
    /* The code that starts a loader has no rule to say that it is the outermost. */
    if (state->sp == state->first_sp)
        return walk_stop(state, RT_CUT_NONE);
    uint64_t found = walk_find_rule(state, walk_address(state));
    bool is_frameless = state->is_frameless;
    bool was_in_chain = state->is_in_chain;
    if (found == RT_NOT_YET && !is_frameless)
        return walk_await_table(state);
    state->is_in_chain = state->is_frameless = state->is_preempted = false;
    if (found > RT_NO_RULE)
        return walk_by_rule(state, walk_rule(state, found));
    /* The code that a table leaves out builds no frame: for example linkage stubs and the middle of clone(). */
    if (is_frameless || (found == RT_NO_RULE && state->context != WALK_NOWHERE)) {
        uint64_t top = walk_read(state, state->sp);
        uint64_t callers = is_frameless ? RT_NO_RULE : walk_find_rule(state, top - 1);
        if (callers == RT_NOT_YET)
            return walk_await_table(state);
        if (is_frameless || callers > RT_NO_RULE)
            return walk_ascend(state, top, state->sp + ENTRY_SP_TO_CFA);
    }
    return walk_by_pointer(state, was_in_chain);
}

/* Moves to the caller, or says in `cut` why not. */
WALK_INLINE bool walk_step(struct walk *state)
{
    return walk_by_any_means(state) && (walk_is_address(state->pc) || walk_stop(state, RT_CUT_UNREADABLE));
}
