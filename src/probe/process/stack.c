/* The walk of probe/quick_walk.h, for probes as busy as malloc()'s. The common walk makes two searches and a read for
 * each frame, and takes over wherever this one meets something unusual. This one reads the stack in place where
 * memory.c allows that, and otherwise from a copy of the page that it has come to. */
#include "probe/process/mappings.h"
#include "probe/quick_walk.h"

RT_INLINE struct step_cache cache(void)
{
    return (struct step_cache){process_stacks()->recent_steps, RT_RECENT_STEP_BITS};
}

RT_INLINE u64 make_step(u64 mappings, u64 address)
{
    const struct rt_mapping *mapping = mapping_at(mappings, address);
    u64 found = mapping ? rt_unwind_rule(mapping->table, address - mapping->start + mapping->offset) : RT_NO_MAPPING;
    const struct rt_unwind_rule *rule = rt_at(found);
    if (found <= RT_NO_RULE || rule->kind != RT_UNWIND_DIRECT)
        return found > RT_NO_RULE && rule->kind == RT_UNWIND_OUTERMOST ? STEP_OUTERMOST : STEP_UNKNOWN;
    if (rule->return_register != RT_RETURN_ON_STACK || (rule->base != DWARF_SP && rule->base != DWARF_FP) ||
        rule->saved_places[RT_SAVED_FP] > RT_SAVED_AT_CFA)
        return STEP_UNKNOWN;
    u64 saved = rule->saved_places[RT_SAVED_FP] == RT_SAVED_AT_CFA ? -rule->saved_offsets[RT_SAVED_FP] : 0;
    return step_pack(rule->base == DWARF_FP ? STEP_FROM_FP : STEP_FROM_SP, rule->offset, saved);
}

RT_INLINE u64 find_step(u64 mappings, u64 salt, u64 address)
{
    uint64_t step = 0;
    if (!step_cache_find(cache(), address + salt, &step)) {
        step = make_step(mappings, address);
        step_cache_keep(cache(), address + salt, step);
    }
    return step;
}

struct quick_walk {
    u64 *frames; /* the first is given */
    u64 most, mappings, salt;
    u64 sp, fp;
    u64 copy, copied_from; /* the offset of a copy of the stack, from that address to the end of its page */
};

/* The whole walk, if all its steps are cached and none needs the frame pointer; otherwise 0. This loop makes no call,
 * so all that it needs stays in registers. */
u64 rt_cached_frames(u64 frames, u64 most, u64 sp, u64 salt)
{
    u64 *next = (u64 *)frames + 1;
    const u64 *end = (u64 *)frames + most;
    u64 high = sp + RT_STACK_REACH;
    for (u64 key = next[-1] + salt;;) {
        uint64_t step = 0;
        if (!step_cache_find(cache(), key, &step))
            return 0;
        if (!(step & STEP_FROM_SP))
            return step_is(step, STEP_OUTERMOST) ? next - (u64 *)frames : 0;
        if (next >= end)
            return most + 1;
        sp += step & STEP_SIZE_MASK;
        if (sp > high || !rt_is_readable(sp - RETURN_ADDRESS_TO_CFA))
            return 0;
        *next = ((const u64 *)sp)[-RETURN_ADDRESS_TO_CFA / 8];
        key = *next++ - 1 + salt;
    }
}

RT_INLINE bool read_in_place(void *context, uint64_t address, uint64_t *word)
{
    const struct quick_walk *walk = context;
    if (address - walk->sp >= RT_STACK_REACH || !rt_is_readable(address))
        return false;
    *word = *(const u64 *)address;
    return true;
}

RT_INLINE bool read_from_copy(void *context, uint64_t address, uint64_t *word)
{
    struct quick_walk *walk = context;
    if (address < walk->copied_from || (address ^ walk->copied_from) >= PAGE_BYTES) {
        if (!rt_read_user(walk->copy, address, PAGE_BYTES - address % PAGE_BYTES))
            return false;
        walk->copied_from = address;
    }
    *word = *(const u64 *)rt_at(walk->copy + (address - walk->copied_from));
    return true;
}

/* Returns how many frames there are, or one more than the most, or 0 if it cannot finish. */
RT_INLINE u64 walk_stack(struct quick_walk *walk, quick_reader *read)
{
    struct quick_frame frame = {walk->frames[0], walk->sp, walk->fp};
    for (u64 count = 1;; count++) {
        u64 step = find_step(walk->mappings, walk->salt, frame.pc);
        if (!(step & (STEP_FROM_SP | STEP_FROM_FP)))
            return step_is(step, STEP_OUTERMOST) ? count : 0;
        if (count >= walk->most)
            return count + 1;
        if (!quick_walk_step(&frame, step, read, walk))
            return 0;
        walk->frames[count] = frame.pc--;
    }
}

static u64 walk_in_place(struct quick_walk *walk)
{
    return rt_cached_frames((u64)walk->frames, walk->most, walk->sp, walk->salt) ?: walk_stack(walk, read_in_place);
}

u64 rt_quick_frames(u64 scratch, u64 to, u64 most)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    struct quick_walk walk = {.frames = rt_at(to), .most = most};
    walk.mappings = own_mappings();
    walk.sp = state->registers[REGISTER_SP];
    if (RT_CONSTANT(is_in_tracer) || !walk.mappings || !(state->flags & RT_FIRING_USER_REGISTERS) || walk.sp % 8)
        return 0;
    const struct rt_mappings *list = rt_at(walk.mappings);
    walk.salt = step_cache_salt(list->number);
    walk.fp = state->registers[REGISTER_FP];
    walk.frames[0] = state->registers[REGISTER_PC];
    walk.copy = scratch + RT_CONSTANT(stack_copy_offset);
    walk.copied_from = UINT64_MAX;
    u64 count = helper_in_place(walk.sp | RT_READS_STACK, walk_in_place, &walk) ?: walk_stack(&walk, read_from_copy);
    note_mappings(rt_walker(scratch), walk.mappings);
    return count;
}

/* The same as the common one, without a call for each frame. */
u64 rt_ustackhash(u64 scratch)
{
    u64 count = rt_count_user_frames(scratch, RT_CONSTANT(most_frames));
    const u64 *frames = rt_at(rt_work(scratch));
    u64 hash = rt_walker(scratch)->salt;
    for (u64 index = 0; index < count; index++)
        hash = rt_stack_hash(hash, frames[index]);
    return hash | 1;
}
