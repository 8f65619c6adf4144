/* The frames of HotSpot's code: see probe/jvm_step.h. The rt_jit has a jvm_code, and an rt_jit_frame a jvm_site. */
#include "probe/jit_walk.h"
#include "probe/jvm_frozen.h"

_Static_assert(sizeof(struct jvm_code) <= sizeof(((struct rt_jit *)0)->layout), "the layout must fit its room");
_Static_assert(sizeof(struct jvm_step) + sizeof(struct jvm_frozen) <= sizeof(((struct rt_walker *)0)->jit_state),
               "the step must fit its room");
_Static_assert(sizeof(struct jvm_site) <= sizeof(struct rt_jit_frame), "a site must fit in a frame");

RT_INLINE struct jvm_step *step_of(struct rt_walker *walker)
{
    return (struct jvm_step *)walker->jit_state;
}

RT_INLINE struct jvm_frozen *frozen_of(struct rt_walker *walker)
{
    return (struct jvm_frozen *)(step_of(walker) + 1);
}

RT_INLINE const struct jvm_code *code_of(const struct rt_walker *walker)
{
    return (const struct jvm_code *)jit_of(walker)->layout;
}

JVM_INLINE uint64_t jvm_step_read(struct jvm_step *step, uint64_t address)
{
    const struct rt_walker *walker = (const void *)((const char *)step - offsetof(struct rt_walker, jit_state));
    return rt_walk_word(walker->scratch, address);
}

u64 rt_jvm_begin(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    const struct walk *walk = &walker->walk;
    struct jvm_step *step = step_of(walker);
    struct jvm_frozen *frozen = frozen_of(walker);
    if (!jvm_is_generated(code_of(walker), walk->pc))
        return RT_JVM_IS_NATIVE;
    *step = (struct jvm_step){walk->pc, walk->sp, .is_interrupted = walk->context != WALK_NOWHERE};
    if (frozen->state == JVM_AT_ENTRY) {
        step->site.kind = JVM_CONTINUATION_ENTRY;
        jvm_leave_entry(step, frozen);
        return RT_JVM_HAS_STEPPED;
    }
    if (frozen->state > JVM_IN_CHUNK) {
        step->site.kind = JVM_FROZEN_FRAMES;
        frozen->state = JVM_AT_ENTRY;
        return RT_JVM_HAS_STEPPED;
    }
    if (frozen->state == JVM_IN_CHUNK) {
        step->sp = frozen->sp;
        step->fp = frozen->fp;
        step->is_frozen = true;
    } else {
        step->fp = walk_register(walk, DWARF_FP);
        step->returning = walk_register(walk, JVM_RETURNING_REGISTER);
    }
    if (step->is_interrupted) {
        step->bytecode = walk_register(walk, JVM_BYTECODE_REGISTER);
        step->calling = walk_register(walk, JVM_CALLING_REGISTER);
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

u64 rt_jvm_end_step(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    const struct jvm_code *code = code_of(walker);
    struct jvm_step *step = step_of(walker);
    struct jvm_frozen *frozen = frozen_of(walker);
    if (step->is_frozen) {
        jvm_leave_frozen(code, step, frozen);
        return frozen->state == JVM_BETWEEN_CHUNKS;
    }
    jvm_note_innermost(step, frozen);
    if (jvm_is_thawing(&code->chunks, step)) {
        step->caller_pc = 0;
        jvm_look_for_entry(frozen, JVM_ABOVE_STUB, step->sp);
        return true;
    }
    if (!step->caller_pc || step->caller_pc != code->chunks.barrier)
        return false;
    jvm_look_for_entry(frozen, JVM_ABOVE_BARRIER, step->caller_sp);
    return true;
}

u64 rt_jvm_approach_chunk(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    const struct jvm_code *code = code_of(walker);
    struct jvm_step *step = step_of(walker);
    struct jvm_frozen *frozen = frozen_of(walker);
    if (frozen->state == JVM_BETWEEN_CHUNKS)
        jvm_open_chunk(code, step, frozen);
    else if (!jvm_try_entry(code, step, frozen))
        return true;
    else if (frozen->state == JVM_ABOVE_STUB)
        frozen->state = JVM_AT_ENTRY;
    else
        jvm_find_chunks(&code->chunks, step, frozen);
    return frozen->state == JVM_BETWEEN_CHUNKS;
}

/* The entry, and the mark for frames that are lost, have the barrier as their address. */
u64 rt_jvm_finish(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    struct walk *walk = &walker->walk;
    const struct jvm_step *step = step_of(walker);
    *(struct jvm_site *)&walker->jit_frame = step->site;
    struct jvm_frozen *frozen = frozen_of(walker);
    if (frozen->state >= JVM_IN_CHUNK) {
        walk_move(walk, frozen->state == JVM_IN_CHUNK ? frozen->pc : code_of(walker)->chunks.barrier, frozen->entry);
        return RT_JIT_NAMED | RT_JIT_STEPPED;
    }
    frozen->state = JVM_ON_STACK;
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
