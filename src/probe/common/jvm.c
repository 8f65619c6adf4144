/* The frames of HotSpot's code: see probe/jvm_step.h. The rt_jit has a jvm_code, and an rt_jit_frame a jvm_site. */
#include "probe/jit_walk.h"
#include "probe/jvm_step.h"

_Static_assert(sizeof(struct jvm_code) <= sizeof(((struct rt_jit *)0)->layout), "the layout must fit its room");
_Static_assert(sizeof(struct jvm_step) <= sizeof(((struct rt_walker *)0)->jit_state), "the step must fit its room");
_Static_assert(sizeof(struct jvm_site) <= sizeof(struct rt_jit_frame), "a site must fit in a frame");

RT_INLINE struct jvm_step *step_of(struct rt_walker *walker)
{
    return (struct jvm_step *)walker->jit_state;
}

RT_INLINE const struct jvm_code *code_of(const struct rt_walker *walker)
{
    return (const struct jvm_code *)jit_of(walker)->layout;
}

/* It has no branch, which would double the verifier's paths. */
JVM_INLINE uint64_t jvm_step_read(struct jvm_step *step, uint64_t address)
{
    const struct rt_walker *walker = (const void *)((const char *)step - offsetof(struct rt_walker, jit_state));
    u64 word =
        rt_walker_offset(walker->scratch) + offsetof(struct rt_walker, jit_state) + offsetof(struct jvm_step, word);
    u64 mask = -rt_read_user(word, address, sizeof(u64));
    return RT_READ(step->word) & mask;
}

u64 rt_jvm_begin(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    const struct walk *walk = &walker->walk;
    struct jvm_step *step = step_of(walker);
    if (!jvm_is_generated(code_of(walker), walk->pc))
        return RT_JVM_IS_NATIVE;
    *step = (struct jvm_step){walk->pc, walk->sp, .is_interrupted = walk->context != WALK_NOWHERE};
    step->fp = walk_register(walk, DWARF_FP);
    if (step->is_interrupted) {
        step->bytecode = walk_register(walk, JVM_BYTECODE_REGISTER);
        step->calling = walk_register(walk, JVM_CALLING_REGISTER);
        step->returning = walk_register(walk, JVM_RETURNING_REGISTER);
    }
    return jvm_step_without_blob(code_of(walker), step, jit_wants_names(walker)) ? RT_JVM_HAS_STEPPED
                                                                                 : RT_JVM_NEEDS_BLOB;
}

u64 rt_jvm_hop(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    return !jvm_hop_to_blob(code_of(walker), step_of(walker));
}

u64 rt_jvm_step_in_blob(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    if (step_of(walker)->site.code)
        jvm_step_in_blob(code_of(walker), step_of(walker), jit_wants_names(walker));
    return jvm_has_pushed_words(step_of(walker));
}

u64 rt_jvm_pass_word(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    return !jvm_pass_pushed_word(code_of(walker), step_of(walker));
}

u64 rt_jvm_finish(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    struct walk *walk = &walker->walk;
    const struct jvm_step *step = step_of(walker);
    *(struct jvm_site *)&walker->jit_frame = step->site;
    if (!jvm_has_stepped(step)) {
        walk_stop(walk, RT_CUT_NO_RULE);
        return RT_JIT_NAMED | RT_JIT_ENDED;
    }
    walk->saved[RT_SAVED_FP] = step->fp_place ?: walk->saved[RT_SAVED_FP];
    walk->saved[RT_SAVED_SECOND_FP] = WALK_NOWHERE;
    walk->is_frameless = walk->is_in_chain = false;
    walk_move(walk, step->caller_pc, step->caller_sp);
    return RT_JIT_NAMED | RT_JIT_STEPPED;
}
