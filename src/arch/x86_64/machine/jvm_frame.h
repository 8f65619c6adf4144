/* The frames of HotSpot's generated code, and the few instructions that show how much of one is built. This header is
 * compiled both to BPF and natively. `code` is the eight bytes at an instruction, and `before` the eight before it. */
#pragma once

#include "machine/registers.h"

#include <stdbool.h>
#include <stdint.h>

/* What the interpreter keeps in registers, by DWARF's numbers. Between two methods, the first holds the caller's stack
 * pointer on the way in, and the return address on the way out. The others then hold the one that it does not. */
enum { JVM_BYTECODE_REGISTER = 13, JVM_CALLING_REGISTER = DWARF_RAX, JVM_RETURNING_REGISTER = DWARF_RBX };

/* From an interpreted frame's frame pointer. The last of its locals lies just above the return address. */
enum {
    JVM_FRAME_CALLER_SP = -8,
    JVM_FRAME_METHOD = -24,
    JVM_FRAME_LOCALS = -56,
    JVM_FRAME_BYTECODE = -64,
    JVM_FRAME_END = -72,
    JVM_FRAME_CALL_WRAPPER = -48, /* in the frame of the stub through which the VM calls Java */
};

/* The frame by which a carrier thread enters a continuation, from its stack pointer. Its size leaves out the saved
 * frame pointer and the return address. */
enum { JVM_ENTRY_OUTER = 8, JVM_ENTRY_CONTINUATION = 16, JVM_ENTRY_IS_VIRTUAL = 32, JVM_ENTRY_SIZE = 64 };
/* The most that a stub pushes as it fetches a continuation's frames. */
enum { JVM_THAW_PUSHED = 32 };

/* Compiled code is called with a stack pointer that is a multiple of this, and its frames are multiples too. */
enum { JVM_STACK_ALIGNMENT = 16 };
enum { JVM_CALL_LENGTH = 5 };

/* What the stub that guards the entry of a method pushes before it makes its frame. */
#define JVM_BARRIER_WORD UINT64_MAX

#define JVM_INLINE static inline __attribute__((always_inline))

JVM_INLINE bool jvm_code_starts(uint64_t code, uint64_t bytes, unsigned count)
{
    return code << (64 - 8 * count) == bytes << (64 - 8 * count);
}

/* push %rbp; mov %rsp,%rbp */
JVM_INLINE bool jvm_code_enters(uint64_t code)
{
    return jvm_code_starts(code, 0xec8b4855, 4);
}

/* That, or ret. */
JVM_INLINE bool jvm_code_is_frameless(uint64_t code)
{
    return jvm_code_enters(code) || jvm_code_starts(code, 0xc3, 1);
}

/* The frame is the saved frame pointer alone: at pop %rbp, at the move above, or at sub $N,%rsp after that or the push.
 */
JVM_INLINE bool jvm_code_has_pushed(uint64_t before, uint64_t code)
{
    bool follows_push = before >> 56 == 0x55;
    if (jvm_code_starts(code | 0x200, 0xec8348, 3))
        return follows_push || jvm_code_enters(before >> 32);
    return jvm_code_starts(code, 0x5d, 1) || (follows_push && jvm_code_starts(code, 0xec8b48, 3));
}

/* sub $N,%rsp; then here mov %rbp,N-8(%rsp) */
JVM_INLINE bool jvm_code_saves_pointer(uint64_t before, uint64_t code)
{
    return jvm_code_starts(before >> 8, 0xec8148, 3) && jvm_code_starts(code & ~UINT64_C(0xc00000), 0x242c8948, 4);
}

/* call, or call *%r10 */
JVM_INLINE bool jvm_code_has_called(uint64_t before)
{
    return jvm_code_starts(before >> 24, 0xe8, 1) || before >> 40 == 0xd2ff41;
}

/* That, or a call through any other register, or through a word near where one points. */
JVM_INLINE bool jvm_code_may_have_called(uint64_t before)
{
    return jvm_code_has_called(before) || (before >> 48 & 0xf8ff) == 0xd0ff || (before >> 40 & 0xf8ff) == 0x50ff;
}

/* A loop's check for a safepoint: test %eax,(%REGISTER) */
JVM_INLINE bool jvm_code_polls(uint64_t code)
{
    code >>= jvm_code_starts(code, 0x41, 1) ? 8 : 0;
    return (code & 0xb8ff) == 0x0085;
}

/* An adapter to the interpreter has made room for the arguments: it is at a move of one to or from the stack, or at
 * mov N(%rbx),%rcx; jmp *%rcx. Before that it has checks, which differ by version and by collector. */
JVM_INLINE bool jvm_code_passes_arguments(uint64_t code)
{
    uint64_t plain = (code & 0xf0) == 0x40 ? code >> 8 : code;
    return (plain & 0xff07fd) == 0x240489 || (code >> 16 & 0xff07ff) == 0x240411 ||
           jvm_code_starts(code, 0x4b8b48, 3) || jvm_code_starts(code, 0xe1ff, 2);
}

/* It has popped the return address, and is at mov %rsp,%r13. */
JVM_INLINE bool jvm_code_notes_caller(uint64_t code)
{
    return jvm_code_starts(code, 0xec8b4c, 3);
}

/* An adapter has the return address in a register, and the top of the stack may be an old one. It is at that move, at
 * sub or and $N,%rsp, at push %rax, or at mov %rax,(%rsp). */
JVM_INLINE bool jvm_code_holds_return(uint64_t code)
{
    return jvm_code_notes_caller(code) || jvm_code_starts(code | 0x80200, 0xec8348, 3) ||
           jvm_code_starts(code, 0x50, 1) || jvm_code_starts(code, 0x24048948, 4);
}

/* The barrier that fetches a continuation's frames starts by going to the entry: mov N(%r15),%rsp */
JVM_INLINE bool jvm_code_goes_to_entry(uint64_t code)
{
    return jvm_code_starts(code, 0xa78b49, 3);
}
