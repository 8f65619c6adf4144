/* The frames of a virtual thread that lie in the heap. This header is compiled both to BPF and natively.
 *
 * A virtual thread that parks has its frames moved to a list of chunks, and gets them back a few at a time. The last
 * that it has got back returns to a barrier, which fetches more. Just above lies the entry: the frame by which the
 * carrier thread has entered the continuation, and which leads to the chunks.
 *
 *     frames on the stack -> barrier ... newest chunk -> its parent ... -> entry -> the carrier's frames
 *
 * Only the thread itself changes its chunks, and only a collector moves them. So they can be read in its probe or while
 * it is stopped, and never later. A frame in a chunk is like one on a stack, but for its links, which count words. */
#pragma once

#include "probe/jvm_step.h"

enum { JVM_LARGEST_THAW = 1 << 24, JVM_FORWARDED = 3, JVM_LOWEST_OBJECT = 1 << 16, JVM_UNCOLORED_BITS = 42 };

/* Whether the frame is of a stub that fetches frames. The virtual thread does not run meanwhile. */
JVM_INLINE bool jvm_is_thawing(const struct jvm_chunks *chunks, const struct jvm_step *step)
{
    return step->pc - chunks->stubs < chunks->stubs_size && (step->pc != chunks->barrier || step->is_interrupted);
}

JVM_INLINE void jvm_look_for_entry(struct jvm_frozen *frozen, uint64_t state, uint64_t sp)
{
    frozen->state = state;
    frozen->entry = (sp + JVM_STACK_ALIGNMENT - 1) & -JVM_STACK_ALIGNMENT;
}

/* While a thread parks, its frames are for a moment both on the stack and in a chunk. They start with the innermost, or
 * with its caller if that is the method that yields, whose frame is empty. No other frame that has made a call is at
 * that pc in the newest chunk. */
JVM_INLINE void jvm_note_innermost(const struct jvm_step *step, struct jvm_frozen *frozen)
{
    if (frozen->parking_pc)
        return;
    bool yields = step->site.kind == JVM_COMPILED && step->caller_sp == step->sp + FRAME_POINTER_TO_CFA;
    frozen->parking_pc = yields ? step->caller_pc : step->is_interrupted ? UINT64_MAX : step->pc;
}

/* Tries one place, and returns whether the entry is there. Only arguments lie between it and the barrier. A stub has
 * pushed a few words, and may have made room below those, whose size it keeps in a register. */
JVM_INLINE bool jvm_try_entry(const struct jvm_code *code, struct jvm_step *step, struct jvm_frozen *frozen)
{
    uint64_t entry = frozen->entry;
    if ((uint32_t)jvm_step_read(step, entry + JVM_ENTRY_IS_VIRTUAL) == 1 &&
        !jvm_step_read(step, entry + JVM_ENTRY_OUTER) &&
        jvm_step_read(step, entry + JVM_ENTRY_CONTINUATION) >= JVM_LOWEST_OBJECT &&
        jvm_is_generated(code, jvm_step_read(step, entry + JVM_ENTRY_SIZE + WORD_BYTES)))
        return true;
    uint64_t past_room = (step->sp + step->returning) & -JVM_STACK_ALIGNMENT;
    bool skips = frozen->state == JVM_ABOVE_STUB && entry >= step->sp + JVM_THAW_PUSHED &&
                 step->returning < JVM_LARGEST_THAW && past_room > entry;
    frozen->entry = skips ? past_room : entry + JVM_STACK_ALIGNMENT;
    return false;
}

JVM_INLINE void jvm_leave_entry(struct jvm_step *step, struct jvm_frozen *frozen)
{
    uint64_t link = frozen->entry + JVM_ENTRY_SIZE;
    jvm_go_to(step, jvm_step_read(step, link + WORD_BYTES), link + FRAME_POINTER_TO_CFA, link);
    frozen->state = JVM_ON_STACK;
}

/* Shenandoah leaves the address of an object's copy as its first word. */
JVM_INLINE uint64_t jvm_current_copy(struct jvm_step *step, uint64_t object)
{
    uint64_t mark = jvm_step_read(step, object);
    return (mark & JVM_FORWARDED) == JVM_FORWARDED && mark > JVM_FORWARDED ? mark - JVM_FORWARDED : object;
}

/* A collector may run while the thread is in native code. ZGC may have left the entry's reference behind. */
JVM_INLINE void jvm_find_chunks(const struct jvm_chunks *chunks, struct jvm_step *step, struct jvm_frozen *frozen)
{
    uint64_t continuation = jvm_current_copy(step, jvm_step_read(step, frozen->entry + JVM_ENTRY_CONTINUATION));
    bool is_sound = !(uint8_t)jvm_step_read(step, chunks->is_collecting) &&
                    (uint8_t)jvm_step_read(step, continuation + chunks->is_mounted) == 1;
    frozen->state = is_sound ? JVM_BETWEEN_CHUNKS : JVM_CHUNK_LOST;
    frozen->next = continuation + chunks->tail;
    frozen->end = 0;
}

/* `link` is where the frame's callee has saved the frame pointer, just below the return address. */
JVM_INLINE void jvm_go_to_frozen(const struct jvm_code *code, struct jvm_step *step, struct jvm_frozen *frozen,
                                 uint64_t link, uint64_t sp)
{
    uint64_t pc = frozen->pc = jvm_step_read(step, link + WORD_BYTES);
    uint64_t fp = frozen->fp = link + WORD_BYTES * jvm_step_read(step, link);
    frozen->sp = sp;
    bool is_sound = jvm_is_generated(code, pc) && pc != code->chunks.barrier && link < sp && sp < frozen->end &&
                    (!jvm_is_interpreter(code, pc) || fp - sp < frozen->end - sp);
    frozen->state = is_sound ? JVM_IN_CHUNK : JVM_CHUNK_LOST;
}

/* With generations, ZGC keeps an address above its colours, just past the one bit from 12 to 15 that is set. */
JVM_INLINE uint64_t jvm_address_in(const struct jvm_chunks *chunks, uint64_t stored)
{
    uint64_t color = stored >> 12 & 15;
    stored >>= chunks->highest_null ? 13 + (color >> 1) - (color >> 3) : 0;
    return chunks->reference_base + (stored << chunks->reference_shift);
}

/* A reference with a bad colour of ZGC's is older than the last time that objects were moved. What lies at its address
 * is still its chunk, which cannot have changed, if that has a reference to the continuation which is just as old. */
JVM_INLINE bool jvm_is_still_there(const struct jvm_chunks *chunks, struct jvm_step *step,
                                   const struct jvm_frozen *frozen, uint64_t stored, uint64_t chunk)
{
    if (!chunks->bad_colors || !(stored & jvm_step_read(step, chunks->bad_colors)))
        return true;
    uint64_t owner = jvm_step_read(step, chunk + chunks->owner);
    uint64_t colors = chunks->highest_null ? 15 << 12 : UINT64_MAX << JVM_UNCOLORED_BITS;
    uint64_t other = jvm_address_in(chunks, owner) ^ jvm_step_read(step, frozen->entry + JVM_ENTRY_CONTINUATION);
    return !((owner ^ stored) & colors) && !(other << (64 - JVM_UNCOLORED_BITS));
}

/* Passes an empty chunk, or goes to the first frame of another. */
JVM_INLINE void jvm_open_chunk(const struct jvm_code *code, struct jvm_step *step, struct jvm_frozen *frozen)
{
    const struct jvm_chunks *chunks = &code->chunks;
    uint64_t stored = jvm_step_read(step, frozen->next) << chunks->above_reference >> chunks->above_reference;
    bool is_newest = !frozen->end;
    frozen->state = JVM_CHUNK_LOST;
    if (stored <= chunks->highest_null) {
        frozen->state = is_newest ? JVM_CHUNK_LOST : JVM_AT_ENTRY;
        return;
    }
    uint64_t chunk = jvm_current_copy(step, jvm_address_in(chunks, stored));
    uint64_t class = jvm_step_read(step, chunk + chunks->class_offset) << chunks->above_class >> chunks->around_class;
    if (class != chunks->chunk_class || !jvm_is_still_there(chunks, step, frozen, stored, chunk))
        return;
    uint64_t start = chunk + chunks->stack;
    uint64_t sp = start + WORD_BYTES * (uint64_t)(uint32_t)jvm_step_read(step, chunk + chunks->sp);
    uint32_t words = jvm_step_read(step, chunk + chunks->bottom);
    if (chunks->arguments)
        words -= jvm_step_read(step, chunk + chunks->arguments);
    frozen->next = chunk + chunks->parent;
    frozen->state = JVM_BETWEEN_CHUNKS;
    if (sp >= start + WORD_BYTES * (uint64_t)words)
        return;
    frozen->end = start + WORD_BYTES * (uint64_t)words;
    jvm_go_to_frozen(code, step, frozen, sp - FRAME_POINTER_TO_CFA, sp);
    if (is_newest && frozen->pc == frozen->parking_pc)
        frozen->state = JVM_CHUNK_LOST;
}

/* After the usual step, from a frame in a chunk. The last leaves no room for another. */
JVM_INLINE void jvm_leave_frozen(const struct jvm_code *code, struct jvm_step *step, struct jvm_frozen *frozen)
{
    uint64_t sp = step->caller_sp;
    uint64_t link = sp - FRAME_POINTER_TO_CFA;
    uint64_t end = sp + FRAME_POINTER_TO_CFA;
    if (step->site.kind == JVM_INTERPRETED) {
        link = step->fp;
        sp = link + WORD_BYTES * sp;
        end = link + WORD_BYTES * (jvm_step_read(step, link + JVM_FRAME_LOCALS) + 1);
    }
    if ((step->site.kind != JVM_INTERPRETED && step->site.kind != JVM_COMPILED) || link < step->sp)
        frozen->state = JVM_CHUNK_LOST;
    else if (end >= frozen->end)
        frozen->state = JVM_BETWEEN_CHUNKS;
    else
        jvm_go_to_frozen(code, step, frozen, link, sp);
}
