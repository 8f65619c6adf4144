/* Leaves functions in every way that there is. Each shape takes a number and a pointer to shape_callee. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION(name, code)                                                                                           \
    ".globl " name "; .type " name ", @function\n" name ": .cfi_startproc\n" code "\n.cfi_endproc\n.size " name        \
    ", . - " name "\n"

// clang-format off
__asm__(".pushsection .text\n"
    FUNCTION("shape_callee", "lea 1(%rdi), %rax; ret")
    FUNCTION("shape_direct", "inc %rdi; jmp shape_callee")
    FUNCTION("shape_only_a_jump", "jmp shape_callee")
    FUNCTION("shape_plt", "neg %rdi; jmp labs@PLT")
    FUNCTION("shape_got", "neg %rdi; jmp *labs@GOTPCREL(%rip)")
    FUNCTION("shape_conditional", "cmp $1, %rdi; jg shape_callee; xor %eax, %eax; ret")
    FUNCTION("shape_register", "inc %rdi; jmp *%rsi")
    FUNCTION("shape_memory", "mov %rsi, -8(%rsp); jmp *-8(%rsp)")
    FUNCTION("shape_either", "lea 1f(%rip), %rax; test %rdi, %rdi; cmovne %rsi, %rax; jmp *%rax; 1: xor %eax, %eax; ret")
    FUNCTION("shape_loop", "dec %rdi; jg shape_loop; mov %rdi, %rax; ret")
    ".popsection");
// clang-format on

typedef long shape(long number, void *callee);
shape shape_callee, shape_direct, shape_only_a_jump, shape_plt, shape_got, shape_conditional, shape_register,
    shape_memory, shape_either, shape_loop;

__attribute__((cold, noinline)) static long unlikely(long number)
{
    return printf("%.0s", number ? "" : "none") + number;
}

/* gcc moves the unlikely path, with a return of its own, to shape_split.cold. */
__attribute__((noinline)) long shape_split(long number, void *callee)
{
    if (number > 1)
        return unlikely(number) * ((shape *)callee)(number, NULL);
    return number;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        shape *function;
    } shapes[] = {
        {"direct", shape_direct}, {"only_a_jump", shape_only_a_jump}, {"plt", shape_plt},
        {"got", shape_got},       {"conditional", shape_conditional}, {"register", shape_register},
        {"memory", shape_memory}, {"either", shape_either},           {"loop", shape_loop},
        {"split", shape_split},
    };
    for (size_t index = 0; count == 3 && index < sizeof shapes / sizeof *shapes; index++)
        if (strcmp(arguments[1], shapes[index].name) == 0)
            printf("result %ld\n", shapes[index].function(atol(arguments[2]), shape_callee));
    return 0;
}
