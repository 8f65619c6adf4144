/* V8's frames, and the instructions with which its compilers build them and take them down. This header is compiled
 * both to BPF and natively. Code is given as little-endian words: the eight bytes before a pc, and the eight from it
 * on.
 *
 *     | bytecode's offset | bytecode | count of arguments | function | context, or a type | fp | return address |
 *                                                                                         ^ the frame pointer */
#pragma once

#include "machine/registers.h"
#include "machine/stack_frame.h"

#include <stdbool.h>
#include <stdint.h>

#define V8_INLINE static inline __attribute__((always_inline))

enum v8_slot { V8_SLOT_OFFSET, V8_SLOT_BYTECODE, V8_SLOT_FUNCTION = 3, V8_SLOT_TYPE, V8_SLOT_FP, V8_SLOT_PC, V8_SLOTS };

/* In words above the frame pointer of a call to a builtin that is written in C++. */
enum { V8_BUILTIN_TARGET = 3, V8_BUILTIN_COUNT = 4, V8_BUILTIN_ARGUMENTS = 7 };

/* By DWARF's numbers. The first two hold at a function's entry, and the others in the interpreter. */
enum {
    V8_REGISTER_FUNCTION = DWARF_RDI,
    V8_REGISTER_ENTRY = DWARF_RCX,
    V8_REGISTER_OFFSET = 9,
    V8_REGISTER_BYTECODE = 12,
};

enum { V8_CODE_ALIGNMENT = 64, V8_CHECK_SIZE = 14, V8_LONGEST_PREAMBLE = 35 };
enum { V8_BASELINE_PREAMBLE = 20, V8_SHORT_BASELINE_PREAMBLE = 17 };

V8_INLINE uint64_t v8_slot_address(uint64_t fp, enum v8_slot slot)
{
    return fp + WORD_BYTES * ((uint64_t)slot - V8_SLOT_FP);
}

/* The first builtin makes room to save the registers: sub $size,%rsp. */
V8_INLINE bool v8_starts_builtins(uint64_t first)
{
    return (first & 0xffffff) == 0xec8148;
}

/* push %rbp; mov %rsp,%rbp */
V8_INLINE bool v8_is_at_prologue(uint64_t after)
{
    return (uint32_t)after == 0xe5894855;
}

V8_INLINE bool v8_has_only_saved_fp(uint64_t before, uint64_t after)
{
    return before >> 56 == 0x55 && (after & 0xffffff) == 0xe58948;
}

/* Code that is no function goes on from there with push $type. Gives that operand until it has been pushed, or 0. */
V8_INLINE uint64_t v8_type_to_push(uint64_t before, uint64_t after)
{
    uint64_t rest = v8_is_at_prologue(after)              ? after >> 32
                    : v8_has_only_saved_fp(before, after) ? after >> 24
                    : v8_is_at_prologue(before >> 32)     ? after
                                                          : 0;
    return (uint8_t)rest == 0x6a ? (uint8_t)(rest >> 8) : 0;
}

/* mov %rbp,%rsp has been run, and pop %rbp is next. */
V8_INLINE bool v8_is_about_to_pop_fp(uint64_t before, uint64_t after)
{
    return before >> 40 == 0xe58b48 && (uint8_t)after == 0x5d;
}

V8_INLINE bool v8_is_at_return(uint64_t after)
{
    return (after & 0xfe) == 0xc2;
}

/* Sparkplug's code starts by calling a builtin to make its frame: mov $size,%ebx; movabs $bytecode,%r12; call. A
 * size of 0 is xor %ebx,%ebx. Gives how many bytes those take, or 0 for other code. */
V8_INLINE uint64_t v8_baseline_preamble(uint64_t first)
{
    if ((uint32_t)first == 0xbc49db33)
        return V8_SHORT_BASELINE_PREAMBLE;
    return (first & 0xffff00000000ff) == 0xbc4900000000bb ? V8_BASELINE_PREAMBLE : 0;
}

/* How many bytes come before the prologue of code that starts like this. Before V8 13, optimized code first looks
 * whether it has been given up, by mov offset(%rcx),%rbx; testb; jne. `next` is what follows that, which in Maglev's
 * code looks whether there is better, starting with movabs $feedback,%r9. */
V8_INLINE uint64_t v8_preamble_size(uint64_t first, uint64_t next)
{
    if ((first & 0xffff00ffffff) == 0x43f600598b48)
        return (uint16_t)next == 0xb949 ? V8_LONGEST_PREAMBLE : V8_CHECK_SIZE;
    return v8_baseline_preamble(first);
}

/* How far the stack pointer is above the frame that optimized code has just left: so many words, or 0 if it is not in
 * its epilogue; and as many more as are in the register `count`, unless that is 0. */
struct v8_departure {
    uint64_t words, count;
};

/* TurboFan's is pop %rbp; cmp $count,%rcx; jg 1f; ret $size; 1: pop %r10; lea (%rsp,%rcx,8),%rsp; push %r10; ret.
 * Maglev's has %r8 and %r9 for those two. `tail` is the eight bytes from the second pop on. */
V8_INLINE struct v8_departure v8_departure_by(uint64_t before, uint64_t after, uint64_t tail, uint64_t count)
{
    const uint64_t rest = tail >> 16 | UINT64_C(0xc3) << 48;
    if (before >> 16 == tail >> 16 && (uint8_t)after == 0xc3)
        return (struct v8_departure){1, count};
    if (before >> 32 == (uint32_t)rest && (after & 0xffffff) == rest >> 32)
        return (struct v8_departure){2, count};
    return (struct v8_departure){after << 8 == rest << 8 ? 2 : after == tail, 0};
}

V8_INLINE struct v8_departure v8_departure_of(uint64_t before, uint64_t after)
{
    if (before >> 32 == 0x5de58b48 || (after & 0xffffff) == 0xc2037f || after << 8 == 0xc2000000038f0f00 ||
        (uint8_t)after == 0xc2)
        return (struct v8_departure){1, 0};
    struct v8_departure turbofan = v8_departure_by(before, after, 0x5241cc248d485a41, DWARF_RCX);
    return turbofan.words ? turbofan : v8_departure_by(before, after, 0x5141c4248d4a5941, 8);
}

/* What the call that ends with these bytes has added to its return address; or 0 if it is not a direct one. */
V8_INLINE uint64_t v8_call_distance(uint64_t before)
{
    return (before >> 24 & 0xff) == 0xe8 ? (uint64_t)((int64_t)before >> 32) : 0;
}

/* It is a direct call, or one through a register, or through memory at an offset from one. */
V8_INLINE bool v8_ends_in_call(uint64_t before)
{
    return v8_call_distance(before) || (before >> 48 & 0xf8ff) == 0xd0ff || (before >> 40 & 0xf8ff) == 0x50ff ||
           (before >> 16 & 0xf8ff) == 0x90ff;
}
