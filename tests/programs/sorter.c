/* Calls classify() for 0 to 99. It is written in assembly, so that its instructions and offsets are known. */
long classify(long value);
__asm__(".globl classify\n.type classify, @function\n.p2align 4\nclassify:\n"
        "  .cfi_startproc\n"
        "  mov $0, %eax\n"  /* 0 */
        "  cmp $30, %rdi\n" /* 5 */
        "  jl 1f\n"         /* 9 */
        "  mov $1, %eax\n"  /* b */
        "1: ret\n"          /* 10 */
        "  .cfi_endproc\n"
        ".size classify, .-classify\n.p2align 4\n");

int main(void)
{
    long large = 0;
    for (long value = 0; value < 100; value++)
        large += classify(value);
    return large != 70;
}
