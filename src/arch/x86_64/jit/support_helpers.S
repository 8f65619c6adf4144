/* The helpers that translated BPF calls. support.S includes this, since the whole is copied as one piece.
 *
 * calls.c lists the registers that each changes, and whether it uses up to HELPER_STACK_SIZE bytes from %rbp. */

ENTRY(support_abandon)
        and rbp, PARAMETER(STACK_MASK)
        mov rax, PARAMETER(LANES)
        lock inc qword ptr [rax + LANE_BARRED_DROPS]
        xor eax, eax
        jmp PARAMETER(EXIT)

ENTRY(support_spin)
        mov ecx, 16
1:      pause
        dec ecx
        jnz 1b
        ret

ENTRY(support_thread_pointer)
        rdfsbase rax
        ret

/* (twice the register's number, plus one for its second word). No jump is indirect, so none needs a landing mark. */
ENTRY(support_vector_word)
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movq rax, xmm\number
        sub edi, 1
        jb 1f
        pextrq rax, xmm\number, 1
        sub edi, 1
        jb 1f
        .endr
1:      ret

ENTRY(support_clock)
        TEST_RESTRICTIONS(rsi, eax, NO_COUNTER)
        jnz .Lgive_zero
        mov rsi, PARAMETER(TIMEBASE)
        test rsi, rsi
        jz 1f
        mov rdi, [rsi + 64]
        mov ecx, edi
        and ecx, 1
        shl ecx, 5
        add rcx, rsi
        rdtsc
        shl rdx, 32
        or rax, rdx
        sub rax, [rcx]
        cmp rax, [rcx + 24]
        jae 1f
        imul rax, [rcx + 16]
        shr rax, SLOPE_SHIFT
        add rax, [rcx + 8]
        cmp rdi, [rsi + 64]
        jne 1f
        ret
1:      mov [rbp + 16], rsp
        .irp number, 8, 9, 10, 11
        mov [rbp + 8 * \number - 40], r\number
        .endr
        and rsp, -16
        mov edi, 1 /* CLOCK_MONOTONIC */
        mov rsi, rbp
        call PARAMETER(CLOCK)
        mov rsp, [rbp + 16]
        .irp number, 8, 9, 10, 11
        mov r\number, [rbp + 8 * \number - 40]
        .endr
        imul rax, [rbp], 1000000000
        add rax, [rbp + 8]
        ret
.Lgive_zero:
        xor eax, eax
        ret

ENTRY(support_reader)
        mov rax, PARAMETER(GATE)
        mov rax, [rax + GATE_SEQUENCE_OFFSET]
        test rax, rax
        jz 1f
        mov rax, fs:[0]
1:      ret

/* (enum rt_system_call, six arguments) */
ENTRY(support_syscall)
        mov ecx, edi
        mov edx, 1
        shl edx, cl
        TEST_RESTRICTIONS(rcx, eax, edx)
        mov rax, -4096 /* RT_FORBIDDEN */
        jnz 1f
        mov eax, edi
        shr eax, 8
        mov rdi, [rsi]
        mov rdx, [rsi + 16]
        mov r10, [rsi + 24]
        mov r8, [rsi + 32]
        mov r9, [rsi + 40]
        mov rsi, [rsi + 8]
        mov [rbp], r15
        mov r15, PARAMETER(CALL_MARK)
        xor r15, rsp
        syscall
        mov r15, [rbp]
1:      ret

/* (reading, function, context). The sequence reaches from support_sequence to the end of the translated code, so it
 * holds all that the function can call. When the kernel aborts it, only %rbp is left to find the way back by.
 *
 * A protection key could forbid the thread a page that the kernel has read for it, so all keys are opened meanwhile. */
        .p2align 4
        SIGNATURE
LABEL(support_abort)
        and rbp, PARAMETER(STACK_MASK)
        mov rsp, HEAD(rbp, READER_RSP)
        mov rbp, HEAD(rbp, READER_RBP)
        xor eax, eax
.Lhave_read:
        mov r8, rbp
        and r8, PARAMETER(STACK_MASK)
        mov r9, HEAD(r8, READER_OFFSET)
        mov qword ptr fs:[r9 + SEQUENCE_DESCRIPTOR], 0
        mov rcx, HEAD(r8, LOCK)
        mov qword ptr [rcx + LOCK_READING], 0
        cmp dword ptr [r8 + HEAD_READER_KEYS], 0
        jne 1f
        ret
1:      mov r9, rax
        mov eax, [r8 + HEAD_READER_KEYS]
        xor ecx, ecx
        xor edx, edx
        wrpkru
        mov rax, r9
        ret

ENTRY(support_in_place)
        mov r9, PARAMETER(GATE)
        mov r9, [r9 + GATE_SEQUENCE_OFFSET]
        test r9, r9
        jz .Lgive_zero
        cmp dword ptr fs:[r9 + SEQUENCE_CPU], 0
        jl .Lgive_zero
        mov r8, rbp
        and r8, PARAMETER(STACK_MASK)
        mov HEAD(r8, READER_RSP), rsp
        mov HEAD(r8, READER_RBP), rbp
        mov HEAD(r8, READER_OFFSET), r9
        mov rcx, HEAD(r8, LOCK)
        mov rax, fs:[0]
        mov [rcx + LOCK_THREAD], rax
        xchg [rcx + LOCK_READING], rdi
        mov rdi, rdx
        mov rax, PARAMETER(HAS_KEYS)
        test eax, eax
        jnz .Lopen_keys
        mov [r8 + HEAD_READER_KEYS], eax
.Lkeys_are_open:
        mov r8, PARAMETER(GATE)
        lea rax, [rip + .Lstart + PARAMETER_SEQUENCE]
        jmp 1f
.Lopen_keys:
        xor ecx, ecx
        rdpkru
        mov [r8 + HEAD_READER_KEYS], eax
        xor eax, eax
        wrpkru
        jmp .Lkeys_are_open

ENTRY(support_sequence)
1:      mov fs:[r9 + SEQUENCE_DESCRIPTOR], rax
        mov eax, [r8 + GATE_LASTING]
        or eax, [r8 + GATE_PASSING]
        test eax, NO_READS_IN_PLACE
        mov eax, 0
        jnz .Lhave_read
        cmp r9, [r8 + GATE_SEQUENCE_OFFSET] /* a signal handler may have forked since */
        jne .Lhave_read
        call rsi
        jmp .Lhave_read

/* (to, size, from). It has no `rep`, since the probe may have come while the direction flag was set. */
ENTRY(support_copy)
        xor eax, eax
6:      cmp rsi, 32
        jb 2f
        .irp offset, 0, 8, 16, 24
        mov rcx, [rdx + \offset]
        mov [rdi + \offset], rcx
        .endr
        sub rsi, 32
        jz 5f
        add rdx, 32
        add rdi, 32
        jmp 6b
1:      mov rcx, [rdx]
        mov [rdi], rcx
        add rdx, 8
        add rdi, 8
2:      sub rsi, 8
        jae 1b
        add rsi, 8
        jz 5f
4:      mov cl, [rdx]
        mov [rdi], cl
        inc rdx
        inc rdi
        dec rsi
        jnz 4b
5:      ret

/* (to, size, from): gives the length with the NUL, which is always written. */
ENTRY(support_copy_string)
        xor eax, eax
        test rsi, rsi
        jz 3f
1:      movzx ecx, byte ptr [rdx + rax]
        inc rax
        cmp rax, rsi
        je 2f
        mov [rdi + rax - 1], cl
        test cl, cl
        jnz 1b
        ret
2:      mov byte ptr [rdi + rax - 1], 0
3:      ret
