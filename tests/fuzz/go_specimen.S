/* A file with the tables of Go 1.20, small enough to be a seed: Go's own programs take a megabyte. It is never run. */

.macro function name, id, flags, deltas, inlining=values, calls=-1
    .balign 8
\name\()_record:
    .long \name - text, \name\()_name - names, 0, 0, \deltas - values, one_file - values, lines - values
    .long 3, 0, 10
    .byte \id, \flags, 0, 4
    .long 0, 0, \inlining - values
    .long -1, -1, -1, \calls
.endm

.macro slice start, length
    .quad \start, \length, \length
.endm

    .text
    .globl _start
_start:
text:
generic:
    push %rbp
    mov %rsp, %rbp
    .fill 8, 1, 0x90
    pop %rbp
    ret
wrapper:
    jmp generic
switch:
    push %rbp
    mov %rsp, %rbp
    cmp 0xc0(%rbx), %rax
    call generic
    mov 0x38(%rdx), %rsp
    call *%rdi
    mov 0x38(%rax), %rsp
    pop %rbp
    ret
realign:
    push %rbp
    mov %rsp, %rbp
    and $-16, %rsp
    call *%rax
    mov %rbp, %rsp
    pop %rbp
    ret
signal:
    mov $15, %eax
    syscall
foreign:
    .fill 16, 1, 0x50
    ret
end_of_text:

    .section .gopclntab, "a"
header:
    .long 0xfffffff1
    .byte 0, 0, 1, 8
    .quad 6, 1, text, names - header, units - header, files - header, values - header, records - header
names:
generic_name: .asciz "main.F[go.shape.int]"
wrapper_name: .asciz "main.F[int]"
switch_name: .asciz "runtime.systemstack"
realign_name: .asciz "runtime.sigfwd"
signal_name: .asciz "runtime.sigreturn"
foreign_name: .asciz "in_c"
units: .long 0
files: .asciz "/src/main.go"
values: .byte 0
generic_deltas: .byte 2, 1, 16, 12, 15, 1, 0
switch_deltas: .byte 2, 1, 16, 26, 15, 1, 0
frameless: .byte 2, 100, 0
one_file: .byte 2, 100, 0
lines: .byte 22, 4, 2, 2, 20, 2, 4, 100, 0
inlining: .byte 0, 6, 2, 2, 2, 2, 3, 4, 0
    .balign 8
records:
.irp name, generic, wrapper, switch, realign, signal, foreign
    .long \name - text, \name\()_record - records
.endr
    .long end_of_text - text
    function generic, 0, 0, generic_deltas, inlining, 0
    function wrapper, 21, 0, frameless
    function switch, 19, 6, switch_deltas
    function realign, 0, 6, generic_deltas
    function signal, 0, 4, frameless
    function foreign, 0, 0, values
calls:
    .long 0, foreign_name - names, 4, 20
    .long 21, wrapper_name - names, 6, 30

    .section .go.buildinfo, "aw"
    .ascii "\377 Go buildinf:\10\2"
    .fill 16
    .ascii "\10go1.20.1"

    .section .noptrdata, "aw"
    .balign 8
    .quad header
    slice names, (units - names)
    slice units, 1
    slice files, (values - files)
    slice values, (records - values)
    slice records, (calls - records)
    slice records, 7
    .quad 0, text, end_of_text, text, end_of_text
    .fill 16, 8, 0
    .quad calls
    .fill 8, 8, 0

    .section .note.GNU-stack, ""
