#include "managed/jvm/steps.h"

#include "base/cursor.h"
#include "probe/jvm_frozen.h"

enum { STEP_COST = 64 };

struct snapshot_step {
    struct jvm_step step;
    struct jvm *jvm;
    struct stack_copy stack; /* if the thread has gone on since */
};

JVM_INLINE uint64_t jvm_step_read(struct jvm_step *step, uint64_t address)
{
    const struct snapshot_step *whole = (const struct snapshot_step *)step;
    uint64_t offset = address - whole->stack.start;
    if (offset >= whole->stack.length)
        return jvm_word(whole->jvm, address);
    struct cursor rest = cursor_over(whole->stack.bytes + offset, whole->stack.length - offset);
    return cursor_integer(&rest, sizeof address);
}

bool jvm_has_code_at(const struct jvm *jvm, uint64_t address)
{
    return jvm_is_generated(&jvm->layout->code, address);
}

static uint64_t value_of(const struct frame *frame, unsigned number)
{
    return frame->registers.known >> number & 1 ? frame->registers.values[number] : 0;
}

static void step_by_blob(struct jvm *jvm, struct jvm_step *step)
{
    const struct jvm_code *code = &jvm->layout->code;
    for (size_t count = 0; count < JVM_MOST_HOPS && jvm_spend(jvm, 1) && !jvm_hop_to_blob(code, step);)
        count++;
    if (step->site.code)
        jvm_step_in_blob(code, step, true);
    for (size_t count = 0; count < JVM_MOST_PUSHED_WORDS && jvm_has_pushed_words(step) && jvm_spend(jvm, 1); count++)
        jvm_pass_pushed_word(code, step);
}

static void step_from(struct jvm *jvm, struct jvm_step *step)
{
    if (jvm_spend(jvm, STEP_COST) && !jvm_step_without_blob(&jvm->layout->code, step, true))
        step_by_blob(jvm, step);
}

/* From the barrier, and from the stubs that go with it, the step is to the caller of the entry. */
static void step_on_stack(struct jvm *jvm, struct jvm_step *step, struct jvm_frozen *frozen)
{
    const struct jvm_code *code = &jvm->layout->code;
    step_from(jvm, step);
    jvm_note_innermost(step, frozen);
    if (step->pc - code->chunks.stubs >= code->chunks.stubs_size)
        return;
    bool is_thawing = jvm_is_thawing(&code->chunks, step);
    if (!is_thawing)
        step->site = (struct jvm_site){JVM_FROZEN_FRAMES};
    step->caller_pc = 0;
    jvm_look_for_entry(frozen, is_thawing ? JVM_ABOVE_STUB : JVM_ABOVE_BARRIER, step->sp);
    for (size_t count = 0; count < JVM_MOST_ENTRY_PLACES && !step->caller_pc; count++)
        if (jvm_try_entry(code, step, frozen))
            jvm_leave_entry(step, frozen);
    frozen->state = step->caller_pc && !is_thawing ? JVM_ABOVE_BARRIER : JVM_ON_STACK;
}

bool jvm_take_step(struct jvm *jvm, const struct frame *frame, struct jvm_frozen *frozen, struct jvm_site *site,
                   struct registers *caller)
{
    struct snapshot_step whole = {{frame_pc(frame), frame_sp(frame), value_of(frame, DWARF_FP), frame->is_interrupted},
                                  jvm};
    struct jvm_step *step = &whole.step;
    if (frame->is_interrupted) {
        step->bytecode = value_of(frame, JVM_BYTECODE_REGISTER);
        step->calling = value_of(frame, JVM_CALLING_REGISTER);
    }
    step->returning = value_of(frame, JVM_RETURNING_REGISTER);
    step_on_stack(jvm, step, frozen);
    *site = step->site;
    *caller = (struct registers){.known = 1 << DWARF_PC | 1 << DWARF_SP | 1 << DWARF_FP};
    caller->values[DWARF_PC] = step->caller_pc;
    caller->values[DWARF_SP] = step->caller_sp;
    caller->values[DWARF_FP] = step->fp_place ? jvm_word(jvm, step->fp_place) : step->fp;
    return jvm_has_stepped(step);
}

bool jvm_next_frozen(struct jvm *jvm, struct jvm_frozen *frozen, struct jvm_site *out)
{
    const struct jvm_code *code = &jvm->layout->code;
    struct snapshot_step whole = {.jvm = jvm};
    if (frozen->state == JVM_ON_STACK)
        return false;
    if (frozen->state == JVM_ABOVE_BARRIER)
        jvm_find_chunks(&code->chunks, &whole.step, frozen);
    for (size_t count = 0; count < JVM_MOST_ENTRY_PLACES && frozen->state == JVM_BETWEEN_CHUNKS; count++)
        jvm_open_chunk(code, &whole.step, frozen);
    if (frozen->state == JVM_IN_CHUNK) {
        whole.step = (struct jvm_step){frozen->pc, frozen->sp, frozen->fp, .is_frozen = true};
        step_from(jvm, &whole.step);
        jvm_leave_frozen(code, &whole.step, frozen);
        *out = whole.step.site;
        return true;
    }
    *out = (struct jvm_site){frozen->state == JVM_AT_ENTRY ? JVM_CONTINUATION_ENTRY : JVM_FROZEN_FRAMES};
    frozen->state = frozen->state == JVM_AT_ENTRY ? JVM_ON_STACK : JVM_AT_ENTRY;
    return true;
}

/* What lies beyond the copy may have changed, so a frame that reaches there has neither a name nor a caller, and no
 * chunk is read. */
void jvm_step_in_copy(struct jvm *jvm, uint64_t pc, struct jit_step *out)
{
    struct snapshot_step whole = {{pc, out->sp, out->fp}, jvm, out->stack};
    struct jvm_step *step = &whole.step;
    step_on_stack(jvm, step, &(struct jvm_frozen){0});
    uint64_t end = out->stack.start + out->stack.length;
    bool is_copied = larger(step->caller_sp, step->fp_place + FRAME_POINTER_TO_CFA) <= end;
    out->frame = (struct rt_jit_frame){0};
    if (is_copied)
        memcpy(&out->frame, &step->site, sizeof step->site);
    out->caller.is_told = true;
    out->caller.pc = is_copied && jvm_has_stepped(step) ? step->caller_pc : 0;
    out->caller.sp = step->caller_sp;
    out->caller.fp_place = step->fp_place;
}

uint64_t jvm_blob_code(struct jvm *jvm, uint64_t blob)
{
    struct snapshot_step whole = {.jvm = jvm};
    return jvm_blob_place(&jvm->layout->code, &whole.step, blob, jvm->layout->code.blob_code);
}

uint64_t jvm_method_version(struct jvm *jvm, uint64_t body)
{
    struct snapshot_step whole = {.jvm = jvm};
    return jvm_version_of_method(&jvm->layout->code, &whole.step, body);
}
