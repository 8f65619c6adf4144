/* The stack of the thread in its process, by the tables of probe/stacks.h and the steps of probe/walk.h. */
#include "probe/binary_search.h"
#include "probe/jit_walk.h"
#include "probe/managed.h"

/* The offset of the rule for an offset in a file, or why there is none. */
u64 rt_unwind_rule(u64 table, u64 offset)
{
    if (table <= RT_NO_RULE)
        return table;
    u64 index = offset >> RT_CHUNK_BITS;
    if (index >= ((const struct rt_unwind_table *)rt_at(table))->count)
        return RT_NO_RULE;
    u64 chunk = *(const u32 *)rt_at(table + sizeof(struct rt_unwind_table) + sizeof(u32) * index);
    if (!chunk)
        return RT_NOT_YET;
    u64 count = ((const struct rt_unwind_chunk *)rt_at(chunk))->count;
    const struct rt_unwind_row *row =
        rt_at(rt_search(chunk + sizeof(struct rt_unwind_chunk), count, sizeof *row, sizeof(u32), offset));
    return row->rule;
}

RT_INLINE void put_word(struct rt_walker *walker, u64 word)
{
    *(u64 *)rt_at(walker->next) = word;
    walker->next += sizeof word;
}

RT_INLINE void note_for_managed(struct rt_walker *walker, const struct rt_code *code, u64 address)
{
    *(u64 *)rt_at(rt_work(walker->scratch) + sizeof(u64) * walker->count) = walker->walk.sp;
    u64 number = code->table > RT_NO_RULE ? ((const struct rt_unwind_table *)rt_at(code->table))->interpreter : 0;
    const struct rt_interpreter *interpreter = rt_at(RT_CONSTANT(managed) + (number - 1) * sizeof *interpreter);
    u64 base = code->start - code->offset;
    if (number && address - base - interpreter->code_start < interpreter->code_end - interpreter->code_start)
        walker->interpreter = base + number;
}

/* Another thread may be changing the mappings, so a search that fails is made again. */
RT_INLINE void enter_frame(struct rt_walker *walker)
{
    u64 address = walk_address(&walker->walk);
    u64 found = walker->current = code_at(walker, address) ?: rt_find_code(walker->scratch, address, false);
    const struct rt_code *code = rt_aligned(found);
    if (code->is_unknown)
        rt_tell_code(walker->scratch, found, true);
    if (RT_CONSTANT(managed) && walker->wants & RT_WANTS_MANAGED)
        note_for_managed(walker, code, address);
    if (!walker->jit && !walker->lacks_jit &&
        (code->table > RT_NO_RULE ? ((const struct rt_unwind_table *)rt_at(code->table))->has_jit
                                  : code->table == RT_NO_MAPPING)) {
        walker->lacks_jit = true;
        rt_want_jit(walker->scratch);
    }
}

RT_INLINE void add_native_frame(struct rt_walker *walker)
{
    const struct rt_code *code = rt_aligned(walker->current);
    put_word(walker, walker->walk.pc);
    if (code->start == walker->last_start)
        return;
    walker->last_start = code->start;
    if ((s64)code->place > 0)
        walker->salt = rt_stack_hash(walker->salt, code->place);
    if (walker->wants & RT_WANTS_PLACES) {
        *(u64 *)rt_at(walker->next - sizeof(u64)) |= RT_PLACE_FOLLOWS;
        put_word(walker, rt_place_after(code->place, walker->walk.pc - code->start));
    }
}

/* Records the frame, and returns whether there is a caller. A runtime's name for it takes the place of its address. */
RT_INLINE bool take_frame(struct rt_walker *walker)
{
    enter_frame(walker);
    walker->frame_start = walker->next;
    add_native_frame(walker);
    walker->count++;
    u64 outcome = 0;
    if (walker->jit) {
        walker->jit_frame = (struct rt_jit_frame){0};
        outcome = jit_examine_frame(walker);
    }
    if (outcome & RT_JIT_NAMED && jit_wants_names(walker)) {
        walker->next = walker->frame_start;
        walker->last_start = 0;
        put_word(walker, rt_tell_jit_frame(walker->scratch));
    }
    if (outcome & RT_JIT_STEPPED)
        return walk_is_address(walker->walk.pc) || walk_stop(&walker->walk, RT_CUT_UNREADABLE);
    return !(outcome & RT_JIT_ENDED) && walk_step(&walker->walk);
}

/* A stack that is full goes on unless its last frame is known to be the outermost. */
RT_LOOP(walk_frame, u64)
{
    struct rt_walker *walker = rt_walker(*state);
    return take_frame(walker) && (walker->count < walker->most || walk_stop(&walker->walk, RT_CUT_TOO_DEEP));
}

RT_INLINE void start_walker(struct rt_walker *walker, u64 scratch)
{
    walker->scratch = scratch;
    walker->current = walker->found = 0;
    for (unsigned index = 0; index < RT_KNOWN_CODES; index++)
        walker->codes[index].size = 0;
}

/* Returns whether there are frames for walk_frame() to find. */
u64 rt_start_walk(u64 scratch, u64 to, u64 most, u64 wants)
{
    struct rt_scratch *firing = rt_scratch(scratch);
    u64 process = rt_pid(scratch);
    u64 count = RT_CONSTANT(managed) && wants & RT_WANTS_MANAGED ? 0 : rt_quick_frames(scratch, to, most);
    struct rt_walker *walker = rt_walker(scratch);
    if (count) {
        walker->process |= process;
        walker->walk.cut = count > most ? RT_CUT_TOO_DEEP : RT_CUT_NONE;
        walker->walk.lacks_table = false;
        walker->count = rt_min(count, most);
        walker->next = to + sizeof(u64) * walker->count;
        return false;
    }
    walker->walk = (struct walk){
        .saved = {WALK_IN_THREAD, WALK_IN_THREAD}, .goroutine = WALK_IN_THREAD, .context = WALK_IN_THREAD};
    walker->walk.is_frameless = firing->stack_pointer && !(firing->flags & RT_FIRING_KERNEL_STACK);
    walker->next = to;
    walker->most = most;
    walker->wants = wants;
    walker->count = walker->last_start = walker->interpreter = walker->lacks_jit = 0;
    start_walker(walker, scratch);
    walker->walk.pc = rt_user_register(scratch, KERNEL_WORD_OF_PC);
    walker->walk.sp = rt_user_register(scratch, KERNEL_WORD_OF_SP);
    bool has_program = rt_open_space(scratch);
    walker->process |= process;
    rt_find_jit(scratch);
    return has_program && walker->walk.pc;
}

/* Writes at most `most` frames, and returns how many. Leaves in the walker where they end, and whether they are all. It
 * is inlined so that a runtime's function is not called from too deep for the verifier. */
RT_INLINE u64 user_frames(u64 scratch, u64 to, u64 most, u64 wants)
{
    if (rt_start_walk(scratch, to, most, wants)) {
        u64 *state = rt_loop_state(scratch);
        *state = scratch;
        rt_repeat(rt_walker(scratch)->most, walk_frame, state);
    }
    rt_scratch(scratch)->fault = RT_FAULT_NONE;
    return rt_walker(scratch)->count;
}

/* Only for the process engine, in which depth does not matter. */
u64 rt_count_user_frames(u64 scratch, u64 most)
{
    return user_frames(scratch, rt_work(scratch), most, 0);
}

/* Writes a FIELD_USER_STACK, and returns its end. */
u64 rt_append_user_stack(u64 scratch, u64 to, u64 most, u64 wants)
{
    u64 wants_all = wants & RT_WANTS_ALL;
    u64 count = user_frames(scratch, to + 16, most, wants | RT_WANTS_PLACES);
    struct rt_walker *walker = rt_walker(scratch);
    if (walker->walk.cut && (wants_all || count < most)) {
        u64 mark = walker->walk.lacks_table ? rt_defer_walk(scratch, wants_all) : 0;
        put_word(walker, mark ?: RT_CUT_MARK + walker->walk.cut);
    }
    *(u64 *)rt_at(to) = walker->process;
    *(u64 *)rt_at(to + 8) = (walker->next - to - 16) / 8;
    return walker->next;
}

/* Writes a FIELD_USER_ADDRESS or one of its kin, and returns its end. */
u64 rt_append_user_address(u64 scratch, u64 to, u64 address)
{
    u64 process = rt_pid(scratch);
    struct rt_walker *walker = rt_walker(scratch);
    start_walker(walker, scratch);
    rt_open_space(scratch);
    walker->process |= process;
    *(u64 *)rt_at(to) = walker->process;
    *(u64 *)rt_at(to + 8) = address;
    *(u64 *)rt_at(to + 16) = rt_place_of(scratch, address);
    return to + 24;
}

/* A value cannot wait for the tracer, as a recorded stack can. The copy only has it make the tables. */
RT_INLINE u64 count_frames(u64 scratch, u64 most)
{
    u64 count = user_frames(scratch, rt_work(scratch), most, 0);
    const struct rt_walker *walker = rt_walker(scratch);
    if (!walker->walk.lacks_table || count >= most)
        return count;
    rt_defer_walk(scratch, false);
    return rt_fail(scratch, RT_FAULT_BAD_STACK, walker->walk.pc);
}

u64 rt_ustackdepth(u64 scratch)
{
    return count_frames(scratch, RT_CONSTANT(most_frames));
}

u64 rt_ucaller(u64 scratch)
{
    return count_frames(scratch, 2) > 1 ? *(u64 *)rt_at(rt_work(scratch) + 8) : 0;
}

/* In code that has no table yet, gives the mark that a stack would end in. */
u64 rt_ucaller_to_name(u64 scratch)
{
    if (user_frames(scratch, rt_work(scratch), 2, 0) > 1)
        return *(u64 *)rt_at(rt_work(scratch) + 8);
    return rt_walker(scratch)->walk.lacks_table ? rt_defer_walk(scratch, false) ?: RT_CUT_MARK + RT_CUT_NO_RULE : 0;
}

struct digest {
    u64 frames, hash;
};

RT_LOOP(digest_frame, struct digest)
{
    state->hash = rt_stack_hash(state->hash, *(u64 *)rt_at(state->frames + 8 * index));
    return true;
}

/* Never 0, so that a variable can hold it. A stack whose end is not known yet shares its hash with no other. */
RT_INLINE u64 hash_frames(u64 scratch, u64 frames, u64 count)
{
    const struct rt_walker *walker = rt_walker(scratch);
    u64 hash = walker->salt;
    if (walker->walk.lacks_table)
        hash += rt_defer_walk(scratch, false) ?: rt_timestamp(scratch);
    struct digest *state = rt_loop_state(scratch);
    *state = (struct digest){frames, hash};
    rt_repeat(count, digest_frame, state);
    return state->hash | 1;
}

u64 rt_ustackhash(u64 scratch)
{
    return hash_frames(scratch, rt_work(scratch), user_frames(scratch, rt_work(scratch), RT_CONSTANT(most_frames), 0));
}

u64 rt_jstackhash(u64 scratch)
{
    u64 most = RT_CONSTANT(most_frames);
    u64 stack = rt_work(scratch) + sizeof(u64) * (most + 1 + RT_TRACING_FRAMES);
    user_frames(scratch, stack + 16, most, RT_WANTS_MANAGED);
    u64 end = rt_append_python_frames(scratch, stack, rt_walker(scratch)->next, most);
    return hash_frames(scratch, stack + 16, (end - stack - 16) / sizeof(u64));
}
