/* The code by which target/ptrace/inject.h has a thread make one system call. It starts with the call, and then pops
 * the thread's registers and goes back to where the thread was. Each processor implements this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

enum { MOST_INJECT_STUB_BYTES = 32, MOST_SAVED_WORDS = 16 };

struct inject_stub {
    const uint8_t *bytes;
    size_t size;
    size_t saved_words; /* how many it pops; they end at the red zone */
};

struct inject_stub inject_stub_code(void);
/* Gives the words that it pops. A system call that the stop interrupted is then started again, as by the kernel. */
void inject_stub_save(const struct user_regs_struct *registers, uint64_t *saved);
/* Points the registers at a copy of the stub, for the call `number`. `saved` is where those words are. */
void inject_stub_enter(struct user_regs_struct *registers, uint64_t stub, uint64_t saved, long number);

/* By the text of a thread's status in /proc. The stub's way back would be fatal to such a thread. */
bool inject_stub_has_shadow_stack(const char *status);
