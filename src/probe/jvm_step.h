/* The step from a frame of HotSpot's generated code to its caller. Probes and snapshots both take it, so this header is
 * compiled both to BPF and natively.
 *
 * A frame that has made a call is whole. An interpreted one is then found by its frame pointer, and a compiled one by
 * the size that its blob gives. A frame that was interrupted may be half built or half gone, and the VM records nothing
 * of that. Its stack pointer's alignment, the instruction that it is at, and the registers tell instead. */
#pragma once

#include "machine/jvm_frame.h"
#include "machine/stack_frame.h"
#include "probe/jvm_code.h"

/* Whoever includes this defines it. It gives 0 for a word that cannot be read. */
JVM_INLINE uint64_t jvm_step_read(struct jvm_step *step, uint64_t address);

enum { JVM_FREE_SEGMENT = 0xff, JVM_LONGEST_BYTECODES = 1 << 16, JVM_MOST_LOCAL_BYTES = 1 << 14 };
enum { JVM_LARGEST_STUB_FRAME = 1 << 12 };

/* "I2C/C2I ", the start of the name of a blob of adapters. */
#define JVM_ADAPTER_NAME UINT64_C(0x204932432f433249)

JVM_INLINE bool jvm_is_generated(const struct jvm_code *code, uint64_t address)
{
    return address - code->start < code->size;
}

JVM_INLINE bool jvm_is_interpreter(const struct jvm_code *code, uint64_t address)
{
    return address - code->interpreter < code->interpreter_size;
}

JVM_INLINE uint64_t jvm_blob_place(const struct jvm_code *code, struct jvm_step *step, uint64_t blob, uint64_t member)
{
    uint64_t word = jvm_step_read(step, blob + member);
    return code->has_offsets ? blob + (int32_t)word : word;
}

/* Looks for the blob that holds the pc. Call it until it gives true, at most JVM_MOST_HOPS times. Meanwhile
 * `site.place` goes back from the pc. Afterwards `site.code` is the blob, or 0. */
JVM_INLINE bool jvm_hop_to_blob(const struct jvm_code *code, struct jvm_step *step)
{
    uint64_t address = step->site.place;
    const struct jvm_code_heap *heap = &code->heaps[address - code->heaps[1].start < code->heaps[1].size   ? 1
                                                    : address - code->heaps[2].start < code->heaps[2].size ? 2
                                                                                                           : 0];
    if (address - heap->start >= heap->size)
        return true;
    uint64_t segment = (address - heap->start) >> code->segment_bits;
    uint64_t word = jvm_step_read(step, heap->map + segment / WORD_BYTES * WORD_BYTES);
    uint64_t back = (uint8_t)(word >> 8 * (segment % WORD_BYTES));
    step->site.place = heap->start + ((segment - back) << code->segment_bits);
    if (!back)
        step->site.code = step->site.place + code->block_header_size;
    return !back || back == JVM_FREE_SEGMENT;
}

JVM_INLINE bool jvm_go_to(struct jvm_step *step, uint64_t pc, uint64_t sp, uint64_t fp_place)
{
    step->caller_pc = pc;
    step->caller_sp = sp;
    step->fp_place = fp_place;
    return true;
}

/* Takes the word at `slot` as the return address, if that leads to generated code. */
JVM_INLINE bool jvm_return_from(const struct jvm_code *code, struct jvm_step *step, uint64_t slot, uint64_t fp_place)
{
    uint64_t pc = jvm_step_read(step, slot);
    return jvm_is_generated(code, pc) && jvm_go_to(step, pc, slot + RETURN_ADDRESS_TO_CFA, fp_place);
}

JVM_INLINE bool jvm_return_by_pointer(struct jvm_step *step)
{
    uint64_t sp = step->fp + FRAME_POINTER_TO_CFA;
    return step->fp >= step->sp && jvm_go_to(step, jvm_step_read(step, sp - RETURN_ADDRESS_TO_CFA), sp, step->fp);
}

JVM_INLINE bool jvm_knows_caller_sp(const struct jvm_step *step)
{
    return step->bytecode - step->sp < JVM_MOST_LOCAL_BYTES;
}

/* Arguments and locals are being put where the return address was, so it is on top of those, or in a register. */
JVM_INLINE bool jvm_return_from_call(const struct jvm_code *code, struct jvm_step *step)
{
    if (!jvm_return_from(code, step, step->sp, 0) &&
        !(jvm_is_generated(code, step->calling) && jvm_go_to(step, step->calling, 0, 0)) &&
        !(jvm_step_read(step, step->sp) == step->fp && jvm_return_from(code, step, step->sp + WORD_BYTES, 0)))
        return false;
    step->caller_sp = step->bytecode;
    return true;
}

/* Steps from an interpreter that was interrupted with no whole frame of its own. False if it has one. */
JVM_INLINE bool jvm_step_between_methods(const struct jvm_code *code, struct jvm_step *step)
{
    step->site = (struct jvm_site){.kind = JVM_BETWEEN_METHODS};
    if (jvm_knows_caller_sp(step) && step->fp >= step->sp && step->fp < step->bytecode)
        return jvm_go_to(step, jvm_step_read(step, step->fp + WORD_BYTES), step->bytecode, step->fp);
    if (jvm_knows_caller_sp(step) && jvm_return_from_call(code, step))
        return true;
    if (step->returning - step->sp < JVM_MOST_LOCAL_BYTES) {
        bool has_popped = jvm_is_generated(code, step->bytecode);
        uint64_t pc = has_popped ? step->bytecode : jvm_step_read(step, step->sp);
        if (jvm_is_generated(code, pc))
            return jvm_go_to(step, pc, step->returning, 0);
    }
    return step->fp - step->sp < -JVM_FRAME_END &&
           jvm_go_to(step, jvm_step_read(step, step->fp + WORD_BYTES),
                     jvm_step_read(step, step->fp + JVM_FRAME_CALLER_SP), step->fp);
}

/* Of the method's shape and its class's name, which starts with a count of references. */
JVM_INLINE uint64_t jvm_version_of_method(const struct jvm_code *code, struct jvm_step *step, uint64_t body)
{
    uint64_t class = jvm_step_read(step, jvm_step_read(step, body + code->body_pool) + code->pool_class);
    uint64_t name = jvm_step_read(step, jvm_step_read(step, class + code->class_name));
    return jvm_step_read(step, body + code->body_code_size) + (name >> 16);
}

/* The frame has its bytecode only as of its last call, so a register that points into the method is preferred. */
JVM_INLINE void jvm_find_interpreted_site(const struct jvm_code *code, struct jvm_step *step)
{
    uint64_t method = step->site.code = jvm_step_read(step, step->fp + JVM_FRAME_METHOD);
    uint64_t body = jvm_step_read(step, method + code->method_body);
    step->site.version = jvm_version_of_method(code, step, body);
    step->site.place = step->bytecode - body < JVM_LONGEST_BYTECODES
                           ? step->bytecode
                           : jvm_step_read(step, step->fp + JVM_FRAME_BYTECODE);
}

JVM_INLINE void jvm_step_interpreted(const struct jvm_code *code, struct jvm_step *step, bool wants_site)
{
    if (step->is_interrupted && jvm_step_between_methods(code, step))
        return;
    step->site.kind = JVM_UNREADABLE;
    if (!jvm_return_by_pointer(step) || !(step->is_frozen || jvm_is_generated(code, step->caller_pc))) {
        step->caller_pc = 0;
        return;
    }
    step->caller_sp = jvm_step_read(step, step->fp + JVM_FRAME_CALLER_SP);
    step->site.kind = JVM_INTERPRETED;
    if (wants_site)
        jvm_find_interpreted_site(code, step);
}

/* Steps from code that was interrupted in a prologue or an epilogue. False if it is in neither. */
JVM_INLINE bool jvm_step_from_edge(const struct jvm_code *code, struct jvm_step *step, bool may_be_frameless)
{
    uint64_t instruction = jvm_step_read(step, step->pc);
    if (may_be_frameless && jvm_return_from(code, step, step->sp, 0))
        return true;
    if (may_be_frameless && jvm_code_is_frameless(instruction))
        return jvm_go_to(step, jvm_step_read(step, step->sp), step->sp + ENTRY_SP_TO_CFA, 0);
    return jvm_code_has_pushed(jvm_step_read(step, step->pc - WORD_BYTES), instruction) &&
           jvm_return_from(code, step, step->sp + WORD_BYTES, step->sp);
}

/* If the word is no return address, the code has pushed more. `caller_sp` is then left for jvm_pass_pushed_word(). */
JVM_INLINE void jvm_step_by_size(const struct jvm_code *code, struct jvm_step *step, uint64_t size)
{
    uint64_t sp = step->caller_sp = step->sp + size;
    if (jvm_return_from(code, step, sp - RETURN_ADDRESS_TO_CFA, sp - FRAME_POINTER_TO_CFA) && step->is_interrupted &&
        jvm_code_saves_pointer(jvm_step_read(step, step->pc - WORD_BYTES), jvm_step_read(step, step->pc)))
        step->fp_place = 0;
}

/* Call it until it gives true, at most JVM_MOST_PUSHED_WORDS times. */
JVM_INLINE bool jvm_pass_pushed_word(const struct jvm_code *code, struct jvm_step *step)
{
    uint64_t slot = step->caller_sp;
    uint64_t pc = jvm_step_read(step, slot);
    step->caller_sp += WORD_BYTES;
    step->fp_place += step->fp_place ? WORD_BYTES : 0;
    if (!jvm_is_generated(code, pc) || (step->site.kind == JVM_COMPILED && step->caller_sp % JVM_STACK_ALIGNMENT))
        return false;
    if (pc == code->call_return || pc == code->chunks.barrier || jvm_is_interpreter(code, pc) ||
        jvm_code_has_called(jvm_step_read(step, pc - WORD_BYTES)))
        step->caller_pc = pc;
    return step->caller_pc;
}

JVM_INLINE bool jvm_has_pushed_words(const struct jvm_step *step)
{
    return !step->caller_pc && step->caller_sp && !step->is_frozen;
}

/* A frame whose code has been thrown away returns to a handler, and keeps its real pc. */
JVM_INLINE void jvm_find_compiled_site(const struct jvm_code *code, struct jvm_step *step)
{
    uint64_t blob = step->site.code;
    step->site.version = (uint32_t)jvm_step_read(step, blob + code->nmethod_id);
    if (step->pc == jvm_blob_place(code, step, blob, code->nmethod_deoptimize) ||
        step->pc == jvm_blob_place(code, step, blob, code->nmethod_deoptimize_handle))
        step->site.place =
            jvm_step_read(step, step->sp + (int32_t)jvm_step_read(step, blob + code->nmethod_original_pc));
}

JVM_INLINE void jvm_step_compiled(const struct jvm_code *code, struct jvm_step *step, uint64_t size, bool wants_site)
{
    step->site.place = step->pc;
    if (wants_site)
        jvm_find_compiled_site(code, step);
    step->site.kind = JVM_COMPILED_EDGE;
    if (step->is_interrupted && jvm_step_from_edge(code, step, !size || step->sp % JVM_STACK_ALIGNMENT))
        return;
    step->site.kind = JVM_COMPILED;
    step->fp_place = step->sp + size - FRAME_POINTER_TO_CFA;
    jvm_step_by_size(code, step, size);
}

/* Until an adapter notes its caller's stack pointer, the register may have an outer frame's. */
JVM_INLINE void jvm_step_adapter(const struct jvm_code *code, struct jvm_step *step)
{
    uint64_t instruction = jvm_step_read(step, step->pc);
    step->site = (struct jvm_site){.kind = JVM_BETWEEN_METHODS};
    if (jvm_code_notes_caller(instruction))
        step->bytecode = step->sp;
    bool holds_return = jvm_code_holds_return(instruction);
    if (!(holds_return || jvm_code_passes_arguments(instruction)) || !jvm_knows_caller_sp(step))
        step->bytecode = step->sp + ENTRY_SP_TO_CFA;
    if (holds_return && jvm_is_generated(code, step->calling))
        jvm_go_to(step, step->calling, step->bytecode, 0);
    else if (step->is_interrupted)
        jvm_return_from_call(code, step);
}

/* A blob of many stubs gives no size, and those that make calls or have room for much keep a frame pointer. */
JVM_INLINE void jvm_step_stub(const struct jvm_code *code, struct jvm_step *step, int64_t size)
{
    uint64_t blob = step->site.code;
    step->site.kind = JVM_STUB;
    step->site.place = step->pc;
    step->site.version = jvm_step_read(step, blob + code->blob_name);
    if (!size && jvm_step_read(step, step->site.version) == JVM_ADAPTER_NAME) {
        jvm_step_adapter(code, step);
    } else if (step->is_interrupted && jvm_step_from_edge(code, step, true)) {
        return;
    } else if (!size && !step->is_interrupted &&
               !jvm_code_may_have_called(jvm_step_read(step, step->pc - WORD_BYTES))) {
        step->site = (struct jvm_site){.kind = JVM_FROZEN_FRAMES};
    } else if (step->fp - step->sp < JVM_LARGEST_STUB_FRAME &&
               (!size || jvm_code_enters(jvm_step_read(step, jvm_blob_place(code, step, blob, code->blob_code))))) {
        if (jvm_return_by_pointer(step) && step->caller_pc == JVM_BARRIER_WORD)
            jvm_go_to(step, jvm_step_read(step, step->caller_sp), step->caller_sp + WORD_BYTES, step->fp);
    } else if (size > 0) {
        jvm_step_by_size(code, step, size);
    } else {
        step->caller_sp = step->sp;
    }
}

/* After jvm_hop_to_blob(). */
JVM_INLINE void jvm_step_in_blob(const struct jvm_code *code, struct jvm_step *step, bool wants_site)
{
    uint64_t blob = step->site.code;
    int64_t size = WORD_BYTES * (int64_t)(int32_t)jvm_step_read(step, blob + code->blob_frame_size);
    if ((uint16_t)jvm_step_read(step, blob + code->blob_header_size) == code->nmethod_size)
        jvm_step_compiled(code, step, size, wants_site);
    else
        jvm_step_stub(code, step, size);
}

/* The first part of each step. False if the blob must be looked for. */
JVM_INLINE bool jvm_step_without_blob(const struct jvm_code *code, struct jvm_step *step, bool wants_site)
{
    if (jvm_is_interpreter(code, step->pc)) {
        jvm_step_interpreted(code, step, wants_site);
        return true;
    }
    if (step->pc == code->call_return) {
        step->site.kind = JVM_CALL_FROM_VM;
        jvm_return_by_pointer(step);
        return true;
    }
    step->site.place = step->pc;
    return false;
}

/* Only a frame that was interrupted can have no size. */
JVM_INLINE bool jvm_has_stepped(const struct jvm_step *step)
{
    return step->caller_pc && step->caller_sp >= step->sp + !step->is_interrupted;
}
