/* The frames of .NET's generated code. It describes each prologue as Windows does, by an UNWIND_INFO, and an epilogue
 * not at all: that is known by its instructions. This header is compiled both to BPF and natively. */
#pragma once

#include "machine/registers.h"
#include "machine/stack_frame.h"

#include <stdbool.h>
#include <stdint.h>

#define DOTNET_INLINE static inline __attribute__((always_inline))

/* Where a frame's CFA is, and its caller's frame pointer. */
struct dotnet_rule {
    uint64_t is_from_fp; /* and not from the stack pointer */
    uint64_t cfa_offset;
    uint64_t fp_offset; /* from the same register, plus one; or 0 if the frame pointer is still the caller's */
};

/* An UNWIND_INFO has four bytes, and then slots of two, with the prologue's last instruction first. */
enum { DOTNET_UNWIND_HEADER = 4, DOTNET_UNWIND_SLOT = 2, DOTNET_MOST_UNWIND_CODES = 24 };

/* A RUNTIME_FUNCTION is three offsets: the start of a method or of a handler within it, its end, and its UNWIND_INFO.
 */
enum { DOTNET_FUNCTION_BYTES = 12, DOTNET_FUNCTION_UNWIND_INFO = 8 };

DOTNET_INLINE uint64_t dotnet_unwind_slots(uint64_t header)
{
    return header >> 16 & 0xff;
}

/* Of version 1, and not the continuation of another. */
DOTNET_INLINE bool dotnet_unwind_is_known(uint64_t header)
{
    return (header & 0x27) == 1;
}

/* Undoes an instruction of the prologue, if a frame that is `progress` bytes into its function has run it. `code` has
 * the next three slots. Returns how many of those it takes, or 0 for an operation that the runtime does not generate.
 */
DOTNET_INLINE uint64_t dotnet_undo_prologue(volatile struct dotnet_rule *rule, uint64_t header, uint64_t code,
                                            uint64_t progress)
{
    enum { PUSH, ALLOCATE, ALLOCATE_LITTLE, SET_FP, SAVE, SAVE_FAR, SET_FP_FAR = 11, FP_NUMBER = 5 };
    uint64_t operation = code >> 8 & 15;
    uint64_t operand = code >> 12 & 15;
    uint64_t wide = (uint32_t)(code >> 16);
    /* Code that replaces a running method saves more registers in that method's frame, never the frame pointer. */
    if (operation == SAVE || operation == SAVE_FAR)
        return 2 + operation - SAVE;
    if (operation > SET_FP && operation != SET_FP_FAR)
        return 0;
    if ((code & 0xff) <= progress) {
        if (operation >= SET_FP) {
            rule->is_from_fp = true;
            rule->cfa_offset = -16 * (operation == SET_FP ? header >> 28 & 15 : wide);
        } else if (operation == ALLOCATE) {
            rule->cfa_offset += operand ? wide : WORD_BYTES * (wide & 0xffff);
        } else if (operation == ALLOCATE_LITTLE) {
            rule->cfa_offset += WORD_BYTES * (operand + 1);
        } else {
            if (operand == FP_NUMBER)
                rule->fp_offset = rule->cfa_offset + 1;
            rule->cfa_offset += WORD_BYTES;
        }
    }
    return operation == ALLOCATE ? 2 + (operand & 1) : operation == SET_FP_FAR ? 3 : 1;
}

enum { DOTNET_MOST_POPS = 7 };

/* Only an epilogue pops. If the instruction at the start of `code` does, notes that, and returns its length. */
DOTNET_INLINE uint64_t dotnet_run_pop(volatile struct dotnet_rule *rule, uint64_t code)
{
    uint64_t length = (code & 0xf8) == 0x58 ? 1 : (code & 0xf8ff) == 0x5841 ? 2 : 0;
    if ((code & 0xff) == 0x5d)
        rule->fp_offset = rule->cfa_offset + 1;
    if (length)
        rule->cfa_offset += WORD_BYTES;
    return length;
}

/* Whether the instruction is a return or a tail call. It is `progress` bytes into a function of `size`. An indirect
 * tail call has a prefix that it does not need, which sets it apart from the jump of a switch. */
DOTNET_INLINE bool dotnet_leaves_function(uint64_t code, uint64_t progress, uint64_t size)
{
    if ((code & 0xff) == 0xe9)
        return progress + 5 + (int32_t)(code >> 8) >= size;
    return (code & 0xff) == 0xc3 || (code & 0xffff) == 0x25ff || (code & 0x38fff8) == 0x20ff48;
}

/* Whether the eight bytes end in a call. One through %r12 or %rsp has a byte more. */
DOTNET_INLINE bool dotnet_ends_in_call(uint64_t code)
{
    return (code >> 24 & 0xff) == 0xe8 || (code >> 16 & 0xffff) == 0x15ff || (code >> 16 & 0xf8ff) == 0x90ff ||
           (code >> 40 & 0xf8ff) == 0x50ff || (code >> 48 & 0x38ff) == 0x10ff || code >> 40 == 0x2414ff ||
           (code >> 32 & 0xffffff) == 0x2454ff || (code >> 8 & 0xffffff) == 0x2494ff;
}

/* A stub builds no frame, but three kinds push words. Those can be anything, even old return addresses, so only the
 * instructions tell how many there are. The kind that resolves a call through an interface keeps %rdx there:
 *
 *     0: mov (%rdi),%rax    3: push %rdx    ...    66: pop %rdx    ...    88: push %rdx    ...    110: jmp *%rax */
enum { DOTNET_RESOLVER_BYTES = 112, DOTNET_STUB_ALIGNMENT = 16 };

/* `first` is the first eight bytes of what may be one. */
DOTNET_INLINE bool dotnet_resolver_has_pushed(uint64_t first, uint64_t progress)
{
    return first << 16 == 0xba4952078b480000 && progress > 3 && (progress <= 66 || progress > 88);
}

/* That kind and the one that looks up a first call end in push %rax; movabs $worker,%rax; jmp *%rax. An image's import
 * ends in push $section; push module(%rip); jmp *helper(%rip). The first two words are the bytes before the pc,
 * and `code` is two from it on. */
DOTNET_INLINE uint64_t dotnet_arguments_pushed(uint64_t earlier, uint64_t before, uint64_t code)
{
    if (code == 0x25ff)
        return (before & 0xffff00ff) == 0x35ff006a ? 2 : 0;
    return (code == 0x35ff && (before >> 48 & 0xff) == 0x6a) || (code == 0xb848 && before >> 56 == 0x50) ||
           (code == 0xe0ff && earlier >> 40 == 0xb84850);
}

/* The runtime leaves its handler of a fault by making up a frame, below the red zone or on another stack. The frame
 * pointer and the stack pointer both point at the old frame pointer and the pc, and this has the old stack pointer. */
enum { DOTNET_FAULT_SP = DWARF_RBX };

DOTNET_INLINE bool dotnet_is_frame_of_fault(uint64_t size)
{
    return size - (RED_ZONE + FRAME_POINTER_TO_CFA) <= WORD_BYTES;
}
