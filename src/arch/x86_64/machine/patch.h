/* The instructions that the process engine writes into a program's code, or looks for there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A jump reaches 2 GB either way, less a margin for the size of what it leads into. */
enum { JUMP_SIZE = 5, SHORT_JUMP_SIZE = 2, BREAKPOINT_BYTE = 0xcc };
enum { SHORT_REACH = 160 }; /* more than a short branch has, with its own length and a window's */
#define JUMP_REACH (UINT64_C(2040) << 20)

/* Room for a jump, which does nothing. It is two instructions, since the kernel turns a uprobe on one nop of that size
 * into a call, which would overwrite the red zone. */
#define EMPTY_HOOK "\x90\x0f\x1f\x40\x00"
enum { HOOK_SECOND_INSTRUCTION = 1 };

/* Whether the bytes, which lie at `address`, are a short jump to `target`. */
static inline bool is_short_jump_to(const uint8_t bytes[SHORT_JUMP_SIZE], uint64_t address, uint64_t target)
{
    return bytes[0] == 0xeb && address + SHORT_JUMP_SIZE + (int8_t)bytes[1] == target;
}

/* That is how the support code calls the vDSO. */
enum { CALL_THROUGH_WORD_SIZE = 6 };

static inline bool is_call_through_word(const uint8_t bytes[CALL_THROUGH_WORD_SIZE])
{
    return bytes[0] == 0xff && bytes[1] == 0x15;
}

static inline bool may_hold_system_call(const uint8_t *bytes, size_t length)
{
    return memmem(bytes, length, "\x0f\x05", 2);
}
