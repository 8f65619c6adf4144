#include "managed/jvm/threads.h"

#include "base/text.h"
#include "machine/jvm_frame.h"
#include "machine/stack_frame.h"
#include "managed/jvm/objects.h"
#include "managed/jvm/steps.h"

enum { MOST_THREADS = 1 << 18, MOST_FRAMES = 1 << 20, LONGEST_NAME = 256, MOST_SUBCLASSES = 1 << 12 };
enum { THREAD_COST = 256, FRAME_COST = 16 };

bool jvm_threads_read(struct jvm *jvm, struct jvm_threads *out)
{
    const struct jvm_layout *layout = jvm->layout;
    struct arena *arena = &jvm->snapshot->arena;
    uint64_t list = jvm_word(jvm, layout->thread_list);
    uint64_t items = jvm_word(jvm, list + layout->list_threads);
    uint32_t count = jvm_int(jvm, list + layout->list_length);
    for (size_t index = 0; index < smaller(count, MOST_THREADS) && jvm_spend(jvm, THREAD_COST); index++) {
        uint64_t address = jvm_word(jvm, items + WORD_BYTES * index);
        uint64_t native = jvm_word(jvm, address + layout->thread_native);
        if (!native)
            break;
        VECTOR_PUSH(arena, out,
                    (struct jvm_thread){address, jvm_handle(jvm, address + layout->thread_object),
                                        jvm_int(jvm, native + layout->native_id)});
    }
    VECTOR_EACH(thread, out) {
        *table_slot(&out->by_id, arena, &thread->id, sizeof thread->id) = thread;
        *table_slot(&out->by_address, arena, &thread->address, sizeof thread->address) = thread;
    }
    return items && out->count == count;
}

struct jvm_thread *jvm_thread_with_id(const struct jvm_threads *threads, pid_t id)
{
    return table_find(&threads->by_id, &id, sizeof id);
}

struct jvm_thread *jvm_thread_at(const struct jvm_threads *threads, uint64_t address)
{
    return table_find(&threads->by_address, &address, sizeof address);
}

static enum generated_step step(void *state, __attribute__((unused)) const struct thread *thread, struct frame *frame,
                                struct frame *caller, enum stack_end *end)
{
    struct jvm *jvm = state;
    if (!jvm_has_code_at(jvm, frame_pc(frame)))
        return STEP_DECLINED;
    struct jvm_site site;
    struct registers registers;
    bool has_stepped = jvm_take_step(jvm, frame, &(struct jvm_frozen){0}, &site, &registers);
    frame->generated = jvm_site_name(jvm, &site);
    *end = STACK_NO_RULES;
    if (!has_stepped || !snapshot_is_code(jvm->snapshot, registers.values[DWARF_PC] - 1))
        return STEP_ENDED;
    *caller = frame_make(jvm->snapshot, &registers, false);
    frame->frame_address = frame_sp(caller);
    return STEP_TAKEN;
}

struct generated_code jvm_generated_code(struct jvm *jvm)
{
    return (struct generated_code){step, jvm};
}

static bool add_frames(struct jvm *jvm, struct jvm_thread *thread, const struct jvm_site *site, uint64_t anchor)
{
    const struct jvm_frames *found = jvm_frames_at(jvm, site);
    if (!found || thread->managed.frames.count >= MOST_FRAMES ||
        !jvm_spend(jvm, FRAME_COST * (found->frames.count + 1)))
        return false;
    VECTOR_EACH(each, &found->frames) {
        struct managed_frame managed = *each;
        managed.anchor = anchor;
        VECTOR_PUSH(&jvm->snapshot->arena, &thread->managed.frames, managed);
    }
    return true;
}

/* Adds the Java frames of `*frame`, and moves that to its caller. False if there is none. */
static bool add_activation(struct jvm *jvm, struct jvm_thread *thread, struct frame *frame)
{
    struct jvm_activation activation = {
        .sp = frame_sp(frame), .fp = frame->registers.values[DWARF_FP], .is_interrupted = frame->is_interrupted};
    if (!thread->activations.count)
        thread->frozen = (struct jvm_frozen){0};
    struct registers caller;
    bool has_stepped = jvm_take_step(jvm, frame, &thread->frozen, &activation.site, &caller);
    activation.caller_sp = has_stepped ? caller.values[DWARF_SP] : activation.sp;
    struct jvm_site site = activation.site;
    jvm_next_frozen(jvm, &thread->frozen, &site);
    do {
        if (!add_frames(jvm, thread, &site, activation.sp))
            return false;
    } while (jvm_next_frozen(jvm, &thread->frozen, &site));
    VECTOR_PUSH(&jvm->snapshot->arena, &thread->activations, activation);
    *frame = (struct frame){caller};
    return has_stepped;
}

/* An anchor starts with the stack pointer, which is 0 while the thread runs Java or has no Java frames. */
static struct frame frame_of_anchor(struct jvm *jvm, uint64_t anchor)
{
    struct frame frame = {{.known = 1 << DWARF_PC | 1 << DWARF_SP | 1 << DWARF_FP}};
    uint64_t sp = frame.registers.values[DWARF_SP] = jvm_word(jvm, anchor);
    frame.registers.values[DWARF_FP] = jvm_word(jvm, anchor + jvm->layout->anchor_fp);
    frame.registers.values[DWARF_PC] =
        jvm_word(jvm, anchor + jvm->layout->anchor_pc) ?: jvm_word(jvm, sp - RETURN_ADDRESS_TO_CFA);
    return frame;
}

/* Each call from the VM keeps the anchor that the thread had before it. */
static uint64_t next_anchor(struct jvm *jvm, const struct jvm_thread *thread)
{
    const struct jvm_activation *last =
        thread->activations.count ? &thread->activations.items[thread->activations.count - 1] : NULL;
    if (last && last->site.kind == JVM_CALL_FROM_VM)
        return jvm_word(jvm, last->fp + JVM_FRAME_CALL_WRAPPER) + jvm->layout->wrapper_anchor;
    return last ? 0 : thread->address + jvm->layout->thread_anchor;
}

/* False if there are frames that cannot be found. */
static bool follow_anchors(struct jvm *jvm, struct jvm_thread *thread)
{
    for (uint64_t anchor = 0, floor = 0; (anchor = next_anchor(jvm, thread));) {
        struct frame frame = frame_of_anchor(jvm, anchor);
        if (!frame_sp(&frame))
            return snapshot_read(jvm->snapshot, anchor, &(char){0}, 1);
        if (frame_sp(&frame) <= floor || !jvm_has_code_at(jvm, frame_pc(&frame)))
            return false;
        floor = frame_sp(&frame);
        while (jvm_has_code_at(jvm, frame_pc(&frame)))
            if (!add_activation(jvm, thread, &frame))
                return false;
    }
    return false;
}

void jvm_thread_read_frames(struct jvm *jvm, struct jvm_thread *thread, const struct stack *stack)
{
    enum { IN_JAVA = 8 };
    thread->stack = stack;
    thread->activations.count = 0;
    thread->managed = (struct managed_thread){jvm_string(jvm, jvm_get(jvm, thread->object, "name"), LONGEST_NAME)};
    bool is_whole = true;
    VECTOR_EACH(each, stack) {
        struct frame frame = *each;
        if (is_whole && each->generated && !each->is_guess)
            is_whole = add_activation(jvm, thread, &frame);
    }
    if (stack->count && stack->end == STACK_COMPLETE) {
        thread->managed.is_cut = !is_whole;
        return;
    }
    /* As when the first frame of generated code has been reached with no frame pointer. */
    bool has_anchor = jvm_word(jvm, thread->address + jvm->layout->thread_anchor);
    if (has_anchor)
        thread->activations.count = thread->managed.frames.count = 0;
    bool is_lost = !has_anchor && !thread->activations.count &&
                   jvm_int(jvm, thread->address + jvm->layout->thread_state) == IN_JAVA;
    thread->managed.is_cut = is_lost || !(is_whole || has_anchor) || !follow_anchors(jvm, thread);
}

void jvm_thread_read_java_frames(struct jvm *jvm, struct jvm_thread *thread, const struct thread *native)
{
    struct stack *stack = ARENA_NEW(&jvm->snapshot->arena, struct stack);
    jvm_thread_read_frames(jvm, thread, stack);
    if (!native || (jvm_word(jvm, thread->address + jvm->layout->thread_anchor) && !thread->managed.is_cut))
        return;
    *stack = unwind_thread_through(jvm->snapshot, native, jvm_generated_code(jvm));
    jvm_thread_read_frames(jvm, thread, stack);
}

/* From 21 the frame has a count of words, where it had a pointer. */
uint64_t jvm_first_local(struct jvm *jvm, const struct jvm_activation *activation)
{
    uint64_t stored = jvm_word(jvm, activation->fp + JVM_FRAME_LOCALS);
    return jvm->layout->version > 17 ? activation->fp + WORD_BYTES * stored : stored;
}

static const struct jvm_class *subclass_named(struct jvm *jvm, const struct jvm_class *parent, const char *name)
{
    const struct jvm_class *class = NULL;
    uint64_t link = parent ? parent->address + jvm->layout->class_subclass : 0;
    for (size_t count = 0; count < MOST_SUBCLASSES && (class = jvm_class_at(jvm, jvm_word(jvm, link))); count++) {
        if (string_equals(class->name, name))
            return class;
        link = class->address + jvm->layout->class_sibling;
    }
    return NULL;
}

bool jvm_has_virtual_threads(struct jvm *jvm)
{
    const struct jvm_class *class = jvm_class_at(jvm, jvm_word(jvm, jvm->layout->thread_class));
    class = subclass_named(jvm, subclass_named(jvm, class, "java.lang.BaseVirtualThread"), "java.lang.VirtualThread");
    return class && jvm_byte(jvm, class->address + jvm->layout->class_state) == jvm->layout->initialized;
}
