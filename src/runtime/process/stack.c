/* ustackhash for probes as busy as malloc()'s. The common walk makes two searches and a system call for each frame.
 * This one remembers rules and reads the stack in place, and leaves whatever is unusual to the other.
 *
 * A read in place must never fault. So it is made only where the tables say that a live frame is, and only within an
 * unbroken run of pages, round the stack pointer, that system calls have shown to be readable. */
#include "runtime/process/process.h"
#include "runtime/stacks.h"

enum { DWARF_RBP = 6, DWARF_RSP = 7, PAGE_SIZE = 4096, LONGEST_STRETCH = 64 * PAGE_SIZE };

u64 rt_unwind_rule(u64 mappings, u64 address);
u64 rt_user_frames(u64 frame, u64 to, u64 most);

/* Tries to make the run of readable pages reach `address`. */
u64 rt_stretch_readable(u64 frame, u64 address)
{
    struct rt_frame *state = rt_frame(frame);
    u64 word = frame + offsetof(struct rt_frame, word);
    if (address + LONGEST_STRETCH < state->readable.low || address > state->readable.high + LONGEST_STRETCH)
        return false;
    while (address < state->readable.low && rt_read_user(word, state->readable.low - 1, 1))
        state->readable.low -= PAGE_SIZE;
    while (address >= state->readable.high && rt_read_user(word, state->readable.high, 1))
        state->readable.high += PAGE_SIZE;
    return address >= state->readable.low && address < state->readable.high;
}

RT_INLINE void find_readable(u64 frame, u64 sp)
{
    struct rt_frame *state = rt_frame(frame);
    bool is_ours = state->readable.process == rt_gate()->process;
    if (is_ours && ((sp >= state->readable.low && sp < state->readable.high) || rt_stretch_readable(frame, sp)))
        return;
    state->readable.process = rt_gate()->process;
    state->readable.low = state->readable.high = sp & -PAGE_SIZE;
}

RT_INLINE u64 find_mappings(const struct rt_stacks *stacks)
{
    const union rt_process *set = &stacks->processes[RT_PROCESS_WAYS * (rt_gate()->process % RT_PROCESS_SETS)];
    for (unsigned way = 0; way < RT_PROCESS_WAYS; way++) {
        union rt_process process = {.word = RT_READ(set[way].word)};
        if (process.id == rt_gate()->process)
            return process.mappings;
    }
    return 0;
}

RT_INLINE u32 find_rule(struct rt_stacks *stacks, u64 mappings, u64 address)
{
    u64 key = rt_stack_hash(rt_stack_hash(0, mappings), address);
    u64 *place = &stacks->recent_rules[key >> (64 - RT_RECENT_RULE_BITS)];
    u64 known = RT_READ(*place);
    key = key << RT_RECENT_RULE_BITS >> 32;
    if (known >> 32 == key)
        return (u32)known;
    u32 rule = rt_unwind_rule(mappings, address);
    RT_READ(*place) = key << 32 | rule;
    return rule;
}

/* Gives 0 to give up. */
RT_INLINE u64 hash_quickly(u64 frame)
{
    const struct rt_frame *state = rt_frame(frame);
    struct rt_stacks *stacks = rt_aligned(RT_CONSTANT(stacks));
    u64 mappings = find_mappings(stacks);
    u64 site = state->registers[RT_RIP];
    u64 sp = state->registers[RT_RSP];
    u64 rbp = state->registers[RT_RBP];
    if (!mappings || !(state->flags & RT_FRAME_USER_REGISTERS))
        return 0;
    find_readable(frame, sp);
    u64 hash = rt_stack_hash(0, site);
    for (u64 left = RT_CONSTANT(most_frames); left > 1; left--) {
        u32 found = find_rule(stacks, mappings, site);
        const struct rt_unwind_rule *rule = rt_at(found);
        if (found > RT_NO_RULE && rule->kind == RT_UNWIND_OUTERMOST)
            break;
        if (found <= RT_NO_RULE || rule->kind != RT_UNWIND_DIRECT || rule->return_register != RT_RETURN_ON_STACK ||
            (rule->base != DWARF_RSP && rule->base != DWARF_RBP))
            return 0;
        u64 cfa = (rule->base == DWARF_RSP ? sp : rbp) + rule->offset;
        if (cfa < sp + 8 || (cfa > state->readable.high && !rt_stretch_readable(frame, cfa - 1)))
            return 0;
        u64 saved = cfa + rule->saved_offsets[RT_SAVED_RBP];
        /* A register that is said to lie below the stack pointer has been popped. */
        if (rule->saved_places[RT_SAVED_RBP] == RT_SAVED_AT_CFA && saved >= sp && saved <= cfa - 8)
            rbp = *(const u64 *)saved;
        else if (rule->saved_places[RT_SAVED_RBP] > RT_SAVED_AT_CFA)
            return 0;
        sp = cfa;
        site = ((const u64 *)cfa)[-1];
        hash = rt_stack_hash(hash, site--);
    }
    return hash;
}

u64 rt_ustackhash(u64 frame)
{
    u64 hash = hash_quickly(frame);
    u64 count = hash ? 0 : rt_user_frames(frame, rt_work(frame), RT_CONSTANT(most_frames));
    for (u64 index = 0; index < count; index++)
        hash = rt_stack_hash(hash, *(u64 *)rt_at(rt_work(frame) + 8 * index));
    return hash | 1;
}
