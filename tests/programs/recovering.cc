/* Two functions fault at their first instructions. The handler knows one by its address, and throws from the other. The
 * second is called only with AS_IF_ADA, which needs -fnon-call-exceptions. */
#include <csignal>
#include <cstdio>
#include <ucontext.h>

extern "C" long fetch_or_zero(const long *place);
extern "C" const char fetch_failed[];

__asm__(
    ".pushsection .text\n.p2align 4\n.type fetch_or_zero, @function\nfetch_or_zero: .cfi_startproc\n"
    "mov (%rdi), %rax\nfetch_failed: nop\nnop\nret\n.cfi_endproc\n.size fetch_or_zero, . - fetch_or_zero\n.popsection");

extern "C" __attribute__((noinline)) long fetch_or_throw(const volatile long *place)
{
    return *place * 3 + 1;
}

#ifdef AS_IF_ADA
extern "C" void __gnat_personality_v0() /* NOLINT(bugprone-reserved-identifier) */
{
}
#endif

static void recover(int number, siginfo_t * /*details*/, void *context)
{
    greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    if (registers[REG_RIP] != reinterpret_cast<greg_t>(fetch_or_zero))
        throw number;
    registers[REG_RAX] = 0;
    registers[REG_RIP] = reinterpret_cast<greg_t>(fetch_failed);
}

int main()
{
    struct sigaction action = {};
    action.sa_sigaction = recover;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    const long *volatile nowhere = nullptr;
    printf("fetched %ld\n", fetch_or_zero(nowhere));
#ifdef AS_IF_ADA
    try {
        fetch_or_throw(nowhere);
    } catch (int number) {
        printf("caught %d\n", number);
    }
#endif
}
