/* The stub of target/ptrace/continuation.h, and its frame on the stack. Each processor implements this. */
#pragma once

#include "base/text.h"
#include "image/elf/elf_image.h"
#include "target/ptrace/continuation_plan.h"

enum { MOST_CONTINUATION_STUB_BYTES = 192 };

struct continuation_stub {
    const uint8_t *bytes;
    size_t size;
    size_t after_call; /* the offset that follows its system call instruction */
};

struct continuation_stub continuation_stub_code(void);
/* Appends DWARF's call frame instructions for the stub, from its first byte. */
void continuation_stub_add_rules(struct text *out);

/* As continuation_enter() and continuation_leave(), given the address of a copy of the stub in the process. */
bool continuation_stub_enter(const struct continuation *continuation, uint64_t stub);
bool continuation_stub_leave(pid_t thread, uint64_t stub, struct user_regs_struct *registers, uint64_t *began,
                             bool *is_unfinished);

/* Whether the code that follows a system call, at `address` in the file, is sure not to read the register of one of the
 * call's arguments. That argument can then be changed without a stub to put it back. */
bool continuation_may_change_argument(const struct elf_image *image, uint64_t address, unsigned index);
