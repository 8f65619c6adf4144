/* The code that target/ptrace/continuation.h copies into a process. It keeps no state but the frame at rsp, so any
 * number of threads and signal handlers can be in it at once. The labels divide it into stretches in each of which
 * continuation_stub_leave() can tell what the rest would do.
 *
 * A thread may be in it for days, and the next tracer knows it by its bytes. Code that differs needs another place. */
#include "arch/x86_64/ptrace/continuation_offsets.h"

#define LABEL(name) .globl continuation_stub_##name; .hidden continuation_stub_##name; continuation_stub_##name

    .section .rodata
LABEL(start):
0:  mov FRAME_STEP(%rsp), %rcx
    mov (%rcx), %rax
    mov 8(%rcx), %rdi
    mov 16(%rcx), %rsi
    mov 24(%rcx), %rdx
    mov 32(%rcx), %r10
    mov 40(%rcx), %r8
    mov 48(%rcx), %r9
    syscall
LABEL(returned):
    mov FRAME_STEP(%rsp), %rcx
    cmp STEP_EXPECTED(%rcx), %rax
    jne 1f
    addq $STEP_SIZE, FRAME_STEP(%rsp)
LABEL(advanced):
    jmp 0b

1:  mov STEP_IF_ZERO(%rcx), %rdx
    test %rax, %rax
    jz 3f
    mov STEP_DONE(%rcx), %rdx
    js 2f
    add %rax, %rdx
    jmp 3f
2:  test %rdx, %rdx
    cmovz %rax, %rdx
    cmp FRAME_PASSED_ERROR(%rsp), %rax
    cmove %rax, %rdx
3:  mov %rdx, %rax

LABEL(summed):
    mov FRAME_ARGUMENTS(%rsp), %rdi
    mov FRAME_ARGUMENTS+8(%rsp), %rsi
    mov FRAME_ARGUMENTS+16(%rsp), %rdx
    mov FRAME_ARGUMENTS+24(%rsp), %r10
    mov FRAME_ARGUMENTS+32(%rsp), %r8
    mov FRAME_ARGUMENTS+40(%rsp), %r9
    mov FRAME_RIP(%rsp), %rcx
    mov FRAME_FLAGS(%rsp), %r11
    push %r11
LABEL(pushed):
    popfq
    mov FRAME_RSP(%rsp), %rsp
LABEL(left):
    /* rcx and r11 are as `syscall` leaves them. A `ret` would not match a shadow stack. */
    notrack jmp *%rcx
LABEL(end):

    .section .note.GNU-stack, "", @progbits
