/* A probe's walk up the stack of its thread, and what each engine's layer supplies for that. */
#pragma once

#include "probe/runtime.h"
#include "probe/walk.h"

enum { RT_KNOWN_CODES = 4, RT_JIT_STATE_WORDS = 24 };

/* One mapping of the process. */
struct rt_code {
    u64 start, size;
    u64 offset, place; /* of its start */
    u64 table;         /* or RT_NO_MAPPING or one of its kin */
    u64 file, flags;   /* for the kernel's layer */
    u64 is_shared;     /* as no loader maps code; only the kernel's layer tells */
    u64 is_unknown;    /* to the tracer, perhaps */
};

/* It lies at the start of a page of the scratch area. The rest of that is the layer's. */
struct rt_walker {
    struct walk walk;
    u64 scratch;
    u64 process; /* the word that starts a stack */
    u64 space;   /* what the layer finds mappings in */
    u64 salt;    /* for ustackhash */
    u64 next;    /* where the next word goes */
    u64 count, most;
    u64 wants, last_start;
    u64 frame_start; /* where the last frame's words are */
    u64 interpreter; /* that the walk has come through, as rt_managed.bases has it; or 0 */
    u64 current;     /* the offset of the last frame's rt_code, or 0, where zeroes are */
    u64 found;       /* how many times a mapping has been put in `codes` */
    u64 jit;         /* the offset of the process's rt_jit, or 0 */
    u64 lacks_jit;   /* it has asked for one */
    u64 jit_state[RT_JIT_STATE_WORDS];
    struct rt_jit_frame jit_frame;
    struct rt_code codes[RT_KNOWN_CODES];
};

RT_INLINE u64 rt_walker_offset(u64 scratch)
{
    return scratch + RT_CONSTANT(stack_copy_offset);
}

RT_INLINE struct rt_walker *rt_walker(u64 scratch)
{
    return rt_aligned(rt_walker_offset(scratch));
}

RT_INLINE u64 rt_code_offset(u64 scratch, u64 index)
{
    return rt_walker_offset(scratch) + offsetof(struct rt_walker, codes) +
           sizeof(struct rt_code) * (index % RT_KNOWN_CODES);
}

/* Sets `space`, `salt`, `first_sp` and the high half of `process`. Returns whether the thread has a program. */
u64 rt_open_space(u64 scratch);
/* Gives 0 for one that cannot be read. It may be as old as the last rt_open_space(). */
u64 rt_walk_word(u64 scratch, u64 address);
/* The offset of the rt_code for an address, or 0. With `only_code`, other mappings give 0 too. It calls nothing, and
 * nor does the next, since they are called from as deep as the verifier allows. */
u64 rt_find_code(u64 scratch, u64 address, u64 only_code);
/* For an rt_code that `is_unknown`. */
u64 rt_tell_code(u64 scratch, u64 offset, u64 is_in_use);
/* Has the tracer look at once at what has been sent, if the layer can. It calls nothing either. */
u64 rt_wake_tracer(void);
/* The place of an address that may be one of data. */
u64 rt_place_of(u64 scratch, u64 address);
/* Leaves the rest of a walk that `lacks_table` to the tracer. Returns the mark for that, or 0. */
u64 rt_defer_walk(u64 scratch, u64 marks_depth);
/* A short cut for the whole walk, which also does what rt_open_space() does. Gives one more than `most` for a stack
 * that goes on, and 0 to give up. */
u64 rt_quick_frames(u64 scratch, u64 to, u64 most);

/* What `common` offers. */
u64 rt_unwind_rule(u64 table, u64 offset);
u64 rt_count_user_frames(u64 scratch, u64 most); /* it leaves them in the work area */
u64 rt_append_python_frames(u64 scratch, u64 stack, u64 end, u64 most);

RT_INLINE u64 scratch_of(const struct walk *state)
{
    return ((const struct rt_walker *)state)->scratch;
}

/* Most frames are in the mapping of the one before. */
RT_INLINE u64 code_at(const struct rt_walker *walker, u64 address)
{
    const struct rt_code *code = rt_aligned(walker->current);
    return address - code->start < code->size ? walker->current : rt_find_code(walker->scratch, address, false);
}

WALK_INLINE u64 walk_read(const struct walk *state, u64 address)
{
    return rt_walk_word(scratch_of(state), address);
}

WALK_INLINE u64 walk_thread_register(const struct walk *state, u64 number)
{
    return rt_user_register(scratch_of(state), kernel_word_of_register(number));
}

WALK_INLINE u64 walk_find_rule(struct walk *state, u64 address)
{
    u64 found = code_at((const struct rt_walker *)state, address);
    const struct rt_code *code = rt_aligned(found);
    return found ? rt_unwind_rule(code->table, address - code->start + code->offset) : RT_NO_MAPPING;
}

WALK_INLINE const struct rt_unwind_rule *walk_rule(__attribute__((unused)) const struct walk *state, u64 found)
{
    return rt_at(found);
}
