/* The stub that makes one system call in a stopped thread. */
#include "target/ptrace/inject_stub.h"

#include "machine/ptrace.h"

#include <assert.h>
#include <string.h>
#include <sys/syscall.h>

enum { SAVED_WORDS = 10 };

/* syscall; pop rax rdi rsi rdx r10 r8 r9 rcx r11; ret 128 */
static const uint8_t code[] = {0x0f, 0x05, 0x58, 0x5f, 0x5e, 0x5a, 0x41, 0x5a, 0x41,
                               0x58, 0x41, 0x59, 0x59, 0x41, 0x5b, 0xc2, 0x80, 0x00};

static_assert(sizeof code <= MOST_INJECT_STUB_BYTES && (int)SAVED_WORDS <= MOST_SAVED_WORDS, "the injector's room");

struct inject_stub inject_stub_code(void)
{
    return (struct inject_stub){code, sizeof code, SAVED_WORDS};
}

void inject_stub_save(const struct user_regs_struct *registers, uint64_t *saved)
{
    bool restarts = thread_will_restart(registers);
    uint64_t call = -registers->rax == RESTART_BLOCK ? SYS_restart_syscall : registers->orig_rax;
    const uint64_t words[SAVED_WORDS] = {restarts ? call : registers->rax,
                                         registers->rdi,
                                         registers->rsi,
                                         registers->rdx,
                                         registers->r10,
                                         registers->r8,
                                         registers->r9,
                                         registers->rcx,
                                         registers->r11,
                                         registers->rip - (restarts ? SYSTEM_CALL_LENGTH : 0)};
    memcpy(saved, words, sizeof words);
}

void inject_stub_enter(struct user_regs_struct *registers, uint64_t stub, uint64_t saved, long number)
{
    registers->rax = number;
    registers->orig_rax = -1; /* so that the kernel restarts nothing */
    registers->rip = stub;
    registers->rsp = saved;
}

bool inject_stub_has_shadow_stack(const char *status)
{
    return strstr(status, "x86_Thread_features:\tshstk");
}
