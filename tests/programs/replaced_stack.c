/* Calls work() on a stack whose unwind table leads upwards into pages that a larger stack had before. */
#include "steps.h"

#include <sys/mman.h>

enum { SIZE = 1 << 16 };

/* Its table says that its frame is 8 kB, above the stack that it has switched to. */
void call_on(char *top, void (*function)(void));
__asm__(".pushsection .text\n.type call_on, @function\ncall_on: .cfi_startproc\n"
        "push %rbx\nmov %rsp, %rbx\nmov %rdi, %rsp\n.cfi_def_cfa_offset 8192\ncall *%rsi\n"
        "mov %rbx, %rsp\npop %rbx\nret\n.cfi_endproc\n.size call_on, . - call_on\n.popsection");

static void run(void)
{
    work_often("text");
}

int main(void)
{
    char *stack = mmap(NULL, 2L * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    call_on(stack + SIZE, run);
    munmap(stack + SIZE, SIZE);
    call_on(stack + SIZE, run);
    step("survived");
}
