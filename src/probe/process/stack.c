/* Stacks for probes as busy as malloc()'s. The common walk makes two searches and a read for each frame. This one
 * remembers rules, and leaves whatever is unusual to the other. It reads the stack in place where memory.c allows
 * that, and otherwise from a copy of the page that it has come to. */
#include "probe/process/process.h"
#include "probe/stacks.h"

u64 rt_unwind_rule(u64 mappings, u64 address);
u64 rt_user_frames(u64 scratch, u64 to, u64 most);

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

/* A rule of the usual kind, in 24 bits: its kind, how far the CFA is above rsp or rbp, and how many words below the CFA
 * rbp is saved. */
enum { STEP_IS_FROM_RSP = 1, STEP_IS_FROM_RBP = 2, STEP_IS_LAST = 4, STEP_SIZE_MASK = 0x7fff8 };
enum { STEP_SAVED_SHIFT = 19, STEP_SAVED_MASK = 31, STEP_BITS = 24 };

RT_INLINE u64 make_step(u64 mappings, u64 address)
{
    u64 found = rt_unwind_rule(mappings, address);
    const struct rt_unwind_rule *rule = rt_at(found);
    if (found <= RT_NO_RULE || rule->kind != RT_UNWIND_DIRECT)
        return found > RT_NO_RULE && rule->kind == RT_UNWIND_OUTERMOST ? STEP_IS_LAST : 0;
    u64 size = rule->offset;
    u64 saved = rule->saved_places[RT_SAVED_RBP] == RT_SAVED_AT_CFA ? -rule->saved_offsets[RT_SAVED_RBP] : 0;
    if (rule->return_register != RT_RETURN_ON_STACK || (rule->base != DWARF_SP && rule->base != DWARF_FP) ||
        rule->saved_places[RT_SAVED_RBP] > RT_SAVED_AT_CFA || !size || size & ~(u64)STEP_SIZE_MASK ||
        saved & ~(8UL * STEP_SAVED_MASK))
        return 0;
    return (rule->base == DWARF_FP ? STEP_IS_FROM_RBP : STEP_IS_FROM_RSP) | size | saved / 8 << STEP_SAVED_SHIFT;
}

/* Each frame has to wait for the one before, so little lies between an address and its step. The key is the address
 * plus a salt for the mappings. Its low bits give the place, and the next forty are kept there. */
RT_INLINE u64 *place_of(u64 key)
{
    return ((struct rt_stacks *)(rt_memory + RT_CONSTANT(stacks)))->recent_steps + key % (1 << RT_RECENT_STEP_BITS);
}

RT_INLINE bool is_step_for(u64 step, u64 key)
{
    return !((step ^ key << (STEP_BITS - RT_RECENT_STEP_BITS)) >> STEP_BITS);
}

RT_INLINE u64 find_step(u64 mappings, u64 salt, u64 address)
{
    u64 key = address + salt;
    u64 step = RT_READ(*place_of(key));
    if (!is_step_for(step, key))
        RT_READ(*place_of(key)) = step = key >> RT_RECENT_STEP_BITS << STEP_BITS | make_step(mappings, address);
    return step;
}

struct walk {
    u64 *frames; /* the first is given */
    u64 most, mappings, salt;
    u64 sp, rbp;
    u64 copy, copied_from; /* the offset of a copy of the stack, from that address to the end of its page */
};

/* The whole walk, if all its steps are remembered and none needs rbp; otherwise 0. This loop makes no call, so all that
 * it needs stays in registers. */
u64 rt_remembered_frames(u64 frames, u64 most, u64 sp, u64 salt)
{
    u64 *next = (u64 *)frames + 1;
    const u64 *end = (u64 *)frames + most;
    u64 high = sp + RT_STACK_REACH;
    for (u64 key = next[-1] + salt;;) {
        u64 step = RT_READ(*place_of(key));
        if (!is_step_for(step, key))
            return 0;
        if (!(step & STEP_IS_FROM_RSP))
            return step & STEP_IS_LAST ? next - (u64 *)frames : 0;
        if (next >= end)
            return most + 1;
        sp += step & STEP_SIZE_MASK;
        if (sp > high || !rt_is_readable(sp - 8))
            return 0;
        *next = ((const u64 *)sp)[-1];
        key = *next++ - 1 + salt;
    }
}

/* `address` is aligned, and not below the stack pointer. */
RT_INLINE bool read_word(struct walk *walk, bool is_in_place, u64 address, u64 *word)
{
    if (is_in_place) {
        if (address - walk->sp >= RT_STACK_REACH || !rt_is_readable(address))
            return false;
        *word = *(const u64 *)address;
        return true;
    }
    if (address < walk->copied_from || (address ^ walk->copied_from) >= PAGE_BYTES) {
        if (!rt_read_user(walk->copy, address, PAGE_BYTES - address % PAGE_BYTES))
            return false;
        walk->copied_from = address;
    }
    *word = *(const u64 *)rt_at(walk->copy + (address - walk->copied_from));
    return true;
}

RT_INLINE u64 walk_stack(struct walk *walk, bool is_in_place)
{
    u64 site = walk->frames[0];
    u64 sp = walk->sp;
    u64 rbp = walk->rbp;
    for (u64 count = 1;; count++) {
        u64 step = find_step(walk->mappings, walk->salt, site);
        if (!(step & (STEP_IS_FROM_RSP | STEP_IS_FROM_RBP)))
            return step & STEP_IS_LAST ? count : 0;
        if (count >= walk->most)
            return count + 1;
        u64 cfa = (step & STEP_IS_FROM_RBP ? rbp : sp) + (step & STEP_SIZE_MASK);
        /* A register that is said to lie below the stack pointer has been popped. */
        u64 saved = cfa - 8 * (step >> STEP_SAVED_SHIFT & STEP_SAVED_MASK);
        if (cfa < sp + 8 || cfa % 8 || (saved != cfa && saved >= sp && !read_word(walk, is_in_place, saved, &rbp)) ||
            !read_word(walk, is_in_place, cfa - 8, &site) || site < PAGE_BYTES)
            return 0;
        sp = cfa;
        walk->frames[count] = site--;
    }
}

static u64 walk_in_place(struct walk *walk)
{
    return rt_remembered_frames((u64)walk->frames, walk->most, walk->sp, walk->salt) ?: walk_stack(walk, true);
}

u64 rt_quick_frames(u64 scratch, u64 to, u64 most)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    struct walk walk = {.frames = rt_at(to), .most = most, .mappings = find_mappings(rt_aligned(RT_CONSTANT(stacks)))};
    walk.sp = state->registers[REGISTER_SP];
    if (RT_CONSTANT(is_in_tracer) || !walk.mappings || !(state->flags & RT_FIRING_USER_REGISTERS) || walk.sp % 8)
        return 0;
    walk.salt = walk.mappings * 0x9e3779b97f4a7c15;
    walk.rbp = state->registers[REGISTER_FP];
    walk.frames[0] = state->registers[REGISTER_PC];
    walk.copy = scratch + RT_CONSTANT(stack_copy_offset);
    walk.copied_from = UINT64_MAX;
    return helper_in_place(walk.sp | RT_READS_STACK, walk_in_place, &walk) ?: walk_stack(&walk, false);
}

/* The same as the common one, without a call for each frame. */
u64 rt_ustackhash(u64 scratch)
{
    u64 count = rt_user_frames(scratch, rt_work(scratch), RT_CONSTANT(most_frames));
    const u64 *frames = rt_at(rt_work(scratch));
    u64 hash = 0;
    for (u64 index = 0; index < count; index++)
        hash = rt_stack_hash(hash, frames[index]);
    return hash | 1;
}
