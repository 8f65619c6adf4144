/* Recognises fixed sequences of machine code by their bytes, without decoding. Each processor implements it in
 * code/code_patterns.c. */
#pragma once

#include "machine/code.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The offset of the first bytes that look like a system call instruction, or `length` if there are none. */
size_t code_find_system_call(const uint8_t *bytes, size_t length);
/* Whether the bytes are a system call instruction of the native ABI.  */
bool code_is_system_call(const uint8_t bytes[SYSTEM_CALL_LENGTH]);
enum { ANY_CALL_REACH = 48 };
/* Whether the bytes, which end with a system call, are of a function like syscall(), whose first argument is the
 * number. */
bool code_makes_any_call(const uint8_t bytes[ANY_CALL_REACH]);
/* Whether they start with the code to which signal handlers return. Unwinders recognise it by these very bytes. */
bool code_is_signal_trampoline(const uint8_t *bytes, size_t length);
/* Whether they are all of the kind with which linkers fill the gaps between functions. */
bool code_is_padding(const uint8_t *bytes, size_t length);
/* Whether the byte is a prefix that sound code may branch over, into the rest of its instruction. */
bool code_is_optional_prefix(uint8_t byte);

enum { KERNEL_HOOK_REACH = 9 };

/* Whether a function that starts with these bytes has the hook by which the kernel traces it: a call, or the nop that
 * replaces the call. */
bool kernel_code_has_hook(const uint8_t code[KERNEL_HOOK_REACH]);

/* The kernel requires a signature before the abort handler of a restartable sequence. This is the one that glibc
 * registers. */
enum { RSEQ_SIGNATURE_SIZE = 4 };
extern const uint8_t rseq_usual_signature[RSEQ_SIGNATURE_SIZE];

/* Whether the signature at `signature` is part of an instruction of the kind that libraries wrap one in, so that their
 * code can be disassembled. `before` bytes can be read ahead of it, of which at most RSEQ_WRAPPER_REACH are. */
enum { RSEQ_WRAPPER_REACH = 3 };
bool code_wraps_rseq_signature(const uint8_t *signature, size_t before);
