/* The guard library's dlopen() and dlmopen(). The real ones search the paths of whichever module they will return to,
 * so they must be jumped to, not called. loading_begin() says where to jump. */
    .macro jump_on name, has_namespace
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    endbr64
    push %rdi
    push %rsi
    push %rdx
    .cfi_adjust_cfa_offset 24
    mov $\has_namespace, %edi
    call loading_begin
    pop %rdx
    pop %rsi
    pop %rdi
    .cfi_adjust_cfa_offset -24
    jmp *%rax
    .cfi_endproc
    .size \name, . - \name
    .endm

    .text
    jump_on dlopen, 0
    jump_on dlmopen, 1

    .section .note.GNU-stack, "", @progbits
