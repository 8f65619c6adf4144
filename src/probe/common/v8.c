/* A probe's step through a frame of V8's: see probe/v8_walk.h. */
#include "probe/jit_walk.h"
#include "probe/v8_walk.h"

_Static_assert(sizeof(struct v8_walk) <= sizeof(u64) * RT_JIT_STATE_WORDS, "the walk must fit its room");
_Static_assert(sizeof(struct v8_walk_layout) <= sizeof(u64) * RT_JIT_LAYOUT_WORDS, "the layout must fit its room");

RT_INLINE const struct v8_walk_layout *layout_of(const struct rt_walker *walker)
{
    return (const struct v8_walk_layout *)jit_of(walker)->layout;
}

/* A program that has moved its code to huge pages is known only by its addresses. */
RT_INLINE enum v8_code kind_of(struct rt_walker *walker, u64 found, u64 address)
{
    const struct rt_code *code = rt_aligned(found);
    const struct v8_walk_layout *layout = layout_of(walker);
    if (address - layout->module < layout->module_size)
        return address - layout->builtins < layout->builtins_size ? V8_BUILTIN : V8_NOT_ITS_CODE;
    if (found && code->table == RT_NO_MAPPING)
        return v8_code_in_no_file(walker, (struct v8_walk *)walker->jit_state, layout, address, code->start,
                                  code->size);
    bool is_builtin = code->table > RT_NO_RULE && ((const struct rt_unwind_table *)rt_at(code->table))->has_jit &&
                      address - code->start + code->offset - layout->builtins_offset < layout->builtins_size;
    return is_builtin ? V8_BUILTIN : V8_NOT_ITS_CODE;
}

V8_INLINE bool v8_load(void *reader, uint64_t address, uint64_t count)
{
    const struct rt_walker *walker = reader;
    return rt_read_user(rt_walker_offset(walker->scratch) + offsetof(struct rt_walker, jit_state), address,
                        sizeof(u64) * rt_min(count, V8_LOADED_WORDS));
}

V8_INLINE uint64_t v8_read(void *reader, uint64_t address)
{
    return walk_read(reader, address);
}

V8_INLINE uint64_t v8_register(void *reader, uint64_t number)
{
    return walk_register(reader, number);
}

V8_INLINE bool v8_is_its_code(void *reader, uint64_t address)
{
    const struct rt_walker *walker = reader;
    const struct v8_walk_layout *layout = layout_of(walker);
    if (address - layout->module < layout->module_size)
        return address - layout->builtins < layout->builtins_size;
    u64 found = rt_find_code(walker->scratch, address, true);
    const struct rt_code *code = rt_aligned(found);
    return found && (code->table == RT_NO_MAPPING ||
                     (code->table > RT_NO_RULE && ((const struct rt_unwind_table *)rt_at(code->table))->has_jit));
}

u64 rt_examine_v8_frame(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    struct walk *walk = &walker->walk;
    enum v8_code code = kind_of(walker, walker->current, walk_address(walk));
    if (!code || walk->is_frameless)
        return 0;
    struct v8_step step = {.pc = walk->pc,
                           .sp = walk->sp,
                           .fp = walk_register(walk, DWARF_FP),
                           .code = code,
                           .is_interrupted = walk->context != WALK_NOWHERE};
    u64 outcome = v8_step(walker, (struct v8_walk *)walker->jit_state, layout_of(walker), &step,
                          jit_wants_names(walker), &walker->jit_frame);
    if (!outcome)
        return 0;
    if (step.fp_place) {
        walk->saved[RT_SAVED_FP] = step.fp_place;
        walk->saved[RT_SAVED_SECOND_FP] = WALK_NOWHERE;
    }
    walk->is_in_chain = walk->is_preempted = false;
    walk_move(walk, step.pc, v8_caller_sp(&step));
    return RT_JIT_STEPPED + (outcome & V8_NAMED ? RT_JIT_NAMED : 0);
}
