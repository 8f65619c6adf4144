/* The code that stands between a patched instruction and the translated BPF, and the helpers that BPF calls. It is
 * copied into the process as data, so it refers to nothing outside itself. It uses general registers only.
 *
 * A thread's stack may have almost no room left, so a firing keeps its data on a probe stack of ours, which grows upward
 * from %rbp. But %rsp stays on the thread's own stack, for return addresses alone. A signal handler that interrupts a
 * probe therefore runs where it would have run anyway, with all the room that it would have had. */
#include "arch/x86_64/jit/offsets.h"

        .intel_syntax noprefix
        .section .rodata

#define PARAMETER(name) qword ptr [rip + .Lstart + PARAMETER_##name]
#define SAVED(base, name) qword ptr [base + 8 * .Lnumber_##name]
#define HEAD(base, name) qword ptr [base + HEAD_##name]
#define NOTED(name) qword ptr [rcx + SCRATCH_REGISTERS + 8 * .Lnumber_##name]
/* The thread's stack, once support_fire has pushed its four words */
#define PUSHED_rdx [rsp]
#define PUSHED_rcx [rsp + 8]
#define PUSHED_FLAGS [rsp + 16]
#define PUSHED_rax [rsp + 24]
#define BACK [rsp + 32]
#define LABEL(name) .globl name; .hidden name; name:
#define ENTRY(name) .p2align 4; LABEL(name)
/* Sets the flags by whether the process has imposed any of the restrictions, and leaves the gate in `gate`. */
#define TEST_RESTRICTIONS(gate, half, bits) \
        mov gate, PARAMETER(GATE); mov half, [gate + GATE_LASTING]; or half, [gate + GATE_PASSING]; test half, bits

        .macro PUSH_FIRST
        push rax
        seto al
        lahf
        push rax
        push rcx
        push rdx
        .endm

        .macro POP_AND_RETURN
        pop rdx
        pop rcx
        pop rax
        add al, 0x7f
        sahf
        pop rax
        ret
        .endm

        /* The handler of a restartable sequence must follow the signature, which is hidden in a ud1. */
        .macro SIGNATURE
        .byte 0x0f, 0xb9, 0x3d
        .long SEQUENCE_SIGNATURE
        .endm

        /* From the gate in rax and the lock in rdx. It sets the zero flag if it got the lock. Whenever a lock is held,
         * rdx points to it or rbp into its stack: see storage/stuck_firings.c. */
        .macro TAKE_LOCK
        mov rax, [rax + GATE_STATE]
        or rax, 1
        xchg [rdx + LOCK_HOLDER], rax
        test rax, rax
        .endm

        /* From the lock in rdx, to rax. */
        .macro FIND_STACK
        mov rax, rdx
        sub rax, PARAMETER(LOCKS)
        imul rax, PARAMETER(STACK_SCALE)
        add rax, PARAMETER(STACKS)
        .endm

        /* The places of the registers, as in machine/registers.h */
        .set .Lcount, 0
        .irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, rip, zero, flags
        .set .Lnumber_\name, .Lcount
        .set .Lcount, .Lcount + 1
        .endr

        .p2align 6
ENTRY(support_start)
.Lstart:
        .zero PARAMETERS_SIZE

/* Fires the probes of one site, and changes no register and no flag. The return address leads to the constants that
 * patch/trampolines.c draws. */
ENTRY(support_fire)
        PUSH_FIRST
.Lpushed:
        mov rax, PARAMETER(GATE)
        cmp dword ptr [rax + GATE_STATE], GATE_OPEN
        ja .Lleave
        /* A CPU keeps to one probe stack, until it finds that taken. */
        cmp PARAMETER(HAS_RDPID), 0
        je .Lask_segment
        rdpid rcx
.Lhave_cpu:
        and ecx, 0xfff
        mov rdx, [rax + GATE_USUAL_LOCKS + 8 * rcx]
        test rdx, rdx
        jz .Lsearch
        cmp qword ptr [rdx + LOCK_HOLDER], 0
        jne .Lsearch
        TAKE_LOCK
        jnz .Lsearch
        FIND_STACK
.Lhave_stack:
        mov SAVED(rax, rbp), rbp
        mov rbp, rax
        .irp name, rbx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov [rbp + 8 * .Lnumber_\name], \name
        .endr
        mov HEAD(rbp, LOCK), rdx
        mov HEAD(rbp, RSP), rsp
        mov HEAD(rbp, CPU), rcx

        /* rbp is the probe stack. */
.Lat_gate:
        mov rdx, BACK
        movzx eax, byte ptr [rdx + BACK_SKIPPED]
        lea rbx, [rsp + rax + 40] /* the program's rsp */
        mov esi, [rdx + BACK_SITE]
        mov r8, PARAMETER(GATE)
        mov r8, [r8 + GATE_STATE] /* with the process's id in the high half */
        cmp r8d, GATE_OPEN
        jne .Lnot_open
        cmp esi, LAST_WATCH
        jbe .Lwatched
        mov r9, PARAMETER(MEMORY)
        test dword ptr [r9 + CONTROL_OWNER], 0x3fffffff
        jz .Lgive_stack_back
        cmp qword ptr [r9 + CONTROL_RUNNING], 0
        je .Lgive_stack_back
        mov rcx, HEAD(rbp, SCRATCH)
        test rcx, rcx
        jz .Lcrowded
        mov rax, [rcx]
        test al, 1
        jnz .Lcrowded
        mov edi, eax
        add rdi, r8 /* one more, and marked as this process's */
        cmp PARAMETER(SHARES_SCRATCH), 0
        jne .Lcontend
        mov [rcx], rdi /* the tracer allows for the time that this takes to be seen: see consume/quiescence.h */

        /* rcx is the scratch area. */
.Lhave_scratch:
        mov HEAD(rbp, SEQUENCE), rdi
        mov rax, HEAD(rbp, CPU)
        mov [rcx + SCRATCH_CPU], rax
        mov NOTED(rsp), rbx
        or esi, dword ptr [rip + .Lstart + PARAMETER_READS_REGISTERS]
        test sil, SITE_READS_REGISTERS
        jnz .Lnote_registers
.Lhave_registers:
        mov rdi, rcx
        sub rdi, r9
        cmp PARAMETER(MOVES_RSP), 0
        jne .Lmove_rsp
.Lenter:
        add rbp, HEAD_SIZE
        call PARAMETER(ENTRY)
        sub rbp, HEAD_SIZE
.Lgive_scratch_back:
        /* The tracer may have taken it back, or a signal handler may have forked, so that this is the child. */
        mov rsp, HEAD(rbp, RSP)
        mov rcx, HEAD(rbp, SCRATCH)
        mov rdx, HEAD(rbp, SEQUENCE)
        mov r8, PARAMETER(GATE)
        mov r8d, [r8 + GATE_PROCESS]
        cmp r8d, [rbp + HEAD_SEQUENCE + 4]
        jne .Lgive_stack_back
        cmp [rcx], rdx
        jne .Lgive_stack_back
        inc rdx
        mov [rcx], rdx
        test rax, rax
        jnz .Lraise
.Lgive_stack_back:
        mov rdx, HEAD(rbp, LOCK)
        .irp name, rbx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, rbp
        mov \name, [rbp + 8 * .Lnumber_\name]
        .endr
        mov qword ptr [rdx + LOCK_HOLDER], 0
.Lleave:
        POP_AND_RETURN

.Lnote_registers:
        dec esi
        movsxd rax, dword ptr [rdx + BACK_DISTANCE]
        add rax, rdx
        mov NOTED(rip), rax
        mov rax, PUSHED_rax
        mov NOTED(rax), rax
        mov rax, PUSHED_rcx
        mov NOTED(rcx), rax
        mov rax, PUSHED_rdx
        mov NOTED(rdx), rax
        .irp name, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov rax, [rbp + 8 * .Lnumber_\name]
        mov [rcx + SCRATCH_REGISTERS + 8 * .Lnumber_\name], rax
        .endr
        mov edx, PUSHED_FLAGS
        movzx eax, dl
        movzx edx, dh
        shl eax, 11
        or eax, edx
        mov NOTED(flags), rax
        jmp .Lhave_registers

        /* Go handles all signals on a stack of their own, and a goroutine's has no room for the vDSO. */
.Lmove_rsp:
        mov rsp, rbp
        add rsp, PARAMETER(STACK_SIZE)
        jmp .Lenter

.Lask_segment:
        mov ecx, 0x7b
        lsl ecx, ecx
        jmp .Lhave_cpu

        /* Each CPU starts at a lock of its own, and steps over those of the others. Above the CPU's number, rcx counts
         * the locks that have been tried. */
.Lsearch:
        imul edx, ecx, LOCK_SIZE
.Ltry_stack:
        and rdx, PARAMETER(LOCKS_MASK)
        mov rax, PARAMETER(LOCKS)
        cmp qword ptr [rax + rdx + LOCK_HOLDER], 0
        jne .Lnext_stack
        mov rax, PARAMETER(GATE)
        lock or [rax + GATE_LOCK_BITS], rdx
        add rdx, PARAMETER(LOCKS)
        TAKE_LOCK
        jnz .Llost_race
        FIND_STACK
        mov HEAD(rax, RANK), rcx
        shr HEAD(rax, RANK), 16
        mov HEAD(rax, SCRATCH), 0 /* so that it goes through rt_find_scratch_for() */
        movzx ecx, cx
        mov rax, PARAMETER(GATE)
        mov [rax + GATE_USUAL_LOCKS + 8 * rcx], rdx
        FIND_STACK
        jmp .Lhave_stack
.Llost_race:
        sub rdx, PARAMETER(LOCKS)
.Lnext_stack:
        add rdx, PARAMETER(LOCK_STEP)
        add rcx, 0x10000
        mov rax, rcx
        shr rax, 16
        cmp rax, PARAMETER(STACK_COUNT)
        jb .Ltry_stack
        mov rax, PARAMETER(GATE)
        cmp dword ptr [rax + GATE_STATE], GATE_OPEN
        jne .Lshut_gate
        mov rax, BACK
        cmp dword ptr [rax + BACK_SITE], LAST_WATCH
        jbe .Lunwatched
        mov rax, PARAMETER(MEMORY)
        cmp qword ptr [rax + CONTROL_RUNNING], 0
        je .Lleave
        mov rax, PARAMETER(LANES)
        lock inc qword ptr [rax + LANE_FIRING_DROPS]
        jmp .Lleave
.Lshut_gate:
        mov dword ptr [rax + GATE_STATE], GATE_CLOSED
        jmp .Lleave
.Lunwatched:
        mov rax, PARAMETER(NEEDS_POLLING)
        mov dword ptr [rax], 1
        mov rax, PARAMETER(GATE)
        lock or dword ptr [rax + GATE_LASTING], NOTHING_ALLOWED
        jmp .Lleave

.Lcontend:
        lock cmpxchg [rcx], rdi
        je .Lhave_scratch
.Lcrowded:
        mov esi, WATCH_CROWDED
        call .Lcall_watch
        mov HEAD(rbp, SCRATCH), rax
        test rax, rax
        jnz .Lat_gate
        mov rax, PARAMETER(LANES)
        lock inc qword ptr [rax + LANE_FIRING_DROPS]
        jmp .Lgive_stack_back

.Lraise:
        mov esi, WATCH_RAISED
        mov rdx, rax
        call .Lcall_watch
        jmp .Lgive_stack_back

.Lnot_open:
        ja .Lgive_stack_back
        mov esi, WATCH_NEWBORN
        call .Lcall_watch
        jmp .Lat_gate

.Lwatched:
        mov SAVED(rbp, rsp), rbx
        mov rax, PUSHED_rax
        mov SAVED(rbp, rax), rax
        mov rax, PUSHED_rdx
        mov SAVED(rbp, rdx), rax
        call .Lcall_watch
        jmp .Lgive_stack_back

        /* rt_on_watch(esi, the head of the probe stack, rdx) */
.Lcall_watch:
        mov edi, esi
        mov rsi, rbp
        mov HEAD(rbp, WATCH_RSP), rsp
        cmp PARAMETER(MOVES_RSP), 0
        je 1f
        mov rsp, rbp
        add rsp, PARAMETER(STACK_SIZE)
1:      add rbp, HEAD_SIZE
        call PARAMETER(WATCH)
        sub rbp, HEAD_SIZE
        mov rsp, HEAD(rbp, WATCH_RSP)
        ret

/* Stands in for support_fire at a site that only counts: see engine/site_counters.h. The addition is a restartable
 * sequence, so it needs no lock, and a child that a signal handler forks does not finish it. Whatever is unusual goes the
 * long way, which gives the same result. */
        .macro COUNT name, descriptor, prefix
ENTRY(support_\name)
        PUSH_FIRST
        mov rax, PARAMETER(GATE)
        mov rdx, [rax + GATE_SEQUENCE_OFFSET]
        test rdx, rdx
        jz .Lpushed
        lea rcx, [rip + .Lstart + \descriptor]
        mov fs:[rdx + SEQUENCE_DESCRIPTOR], rcx
LABEL(support_\name\()_start)
        cmp dword ptr [rax + GATE_STATE], GATE_OPEN
        jne support_count_abort
        cmp qword ptr [rax + GATE_LENDERS], 0
        jne support_count_abort
        mov rax, PARAMETER(MEMORY)
        cmp qword ptr [rax + CONTROL_RUNNING], 0
        je support_count_abort
        mov ecx, fs:[rdx + SEQUENCE_CPU]
        cmp rcx, PARAMETER(COUNTER_ROWS)
        jae support_count_abort
        imul rcx, PARAMETER(COUNTER_STRIDE)
        mov rax, BACK
        mov eax, [rax + BACK_COUNTER]
        add rcx, PARAMETER(COUNTERS)
        \prefix inc qword ptr [rcx + 8 * rax]
LABEL(support_\name\()_end)
        mov qword ptr fs:[rdx + SEQUENCE_DESCRIPTOR], 0
        POP_AND_RETURN
        .endm

        COUNT count, PARAMETER_COUNT_SEQUENCE
        COUNT count_atomically, PARAMETER_ATOMIC_COUNT_SEQUENCE, lock

        SIGNATURE
LABEL(support_count_abort)
        mov qword ptr fs:[rdx + SEQUENCE_DESCRIPTOR], 0
        jmp .Lpushed

/* The way in from the tracer's own C, with four arguments. Its probe stack is a piece of the calling thread's stack. */
ENTRY(support_request)
        .irp name, rbx, rbp, r12, r13, r14, r15
        push \name
        .endr
        sub rsp, PARAMETER(STACK_SIZE)
        mov rbp, rsp
        call PARAMETER(ENTRY)
        add rsp, PARAMETER(STACK_SIZE)
        .irp name, r15, r14, r13, r12, rbp, rbx
        pop \name
        .endr
        ret

/* The helpers take and keep registers as the translated code does: by the System V convention. They may use up to
 * HELPER_STACK_SIZE bytes from %rbp. */

ENTRY(support_abandon)
        and rbp, PARAMETER(STACK_MASK)
        mov rax, PARAMETER(LANES)
        lock inc qword ptr [rax + LANE_BARRED_DROPS]
        xor eax, eax
        jmp .Lgive_scratch_back

ENTRY(support_spin)
        mov ecx, 16
1:      pause
        dec ecx
        jnz 1b
        ret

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
        and rsp, -16
        mov edi, 1 /* CLOCK_MONOTONIC */
        mov rsi, rbp
        call PARAMETER(CLOCK)
        mov rsp, [rbp + 16]
        imul rax, [rbp], 1000000000
        add rax, [rbp + 8]
        ret
.Lgive_zero:
        xor eax, eax
        ret

ENTRY(support_thread)
        mov rax, PARAMETER(GATE)
        mov rax, [rax + GATE_THREAD_OFFSET]
        test rax, rax
        jz 1f
        mov eax, fs:[rax]
1:      ret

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
        mov rbx, HEAD(rbp, READER_RBX)
        mov r13, HEAD(rbp, READER_R13)
        mov r14, HEAD(rbp, READER_R14)
        mov r15, HEAD(rbp, READER_R15)
        mov rbp, HEAD(rbp, READER_RBP)
        xor eax, eax
.Lhave_read:
        mov r10, rbp
        and r10, PARAMETER(STACK_MASK)
        mov r9, HEAD(r10, READER_OFFSET)
        mov qword ptr fs:[r9 + SEQUENCE_DESCRIPTOR], 0
        mov rcx, HEAD(r10, LOCK)
        mov qword ptr [rcx + LOCK_READING], 0
        mov r8, rax
        mov eax, [r10 + HEAD_READER_KEYS]
        test eax, eax
        jz 1f
        xor ecx, ecx
        xor edx, edx
        wrpkru
1:      mov rax, r8
        ret

ENTRY(support_in_place)
        mov r8, PARAMETER(GATE)
        mov r9, [r8 + GATE_SEQUENCE_OFFSET]
        test r9, r9
        jz .Lgive_zero
        cmp dword ptr fs:[r9 + SEQUENCE_CPU], 0
        jl .Lgive_zero
        mov r10, rbp
        and r10, PARAMETER(STACK_MASK)
        mov HEAD(r10, READER_RSP), rsp
        mov HEAD(r10, READER_RBP), rbp
        mov HEAD(r10, READER_RBX), rbx
        mov HEAD(r10, READER_R13), r13
        mov HEAD(r10, READER_R14), r14
        mov HEAD(r10, READER_R15), r15
        mov HEAD(r10, READER_OFFSET), r9
        mov rcx, HEAD(r10, LOCK)
        mov rax, fs:[0]
        mov [rcx + LOCK_THREAD], rax
        xchg [rcx + LOCK_READING], rdi
        mov rdi, rdx
        mov rax, PARAMETER(HAS_KEYS)
        test eax, eax
        jnz .Lopen_keys
        mov [r10 + HEAD_READER_KEYS], eax
.Lkeys_are_open:
        lea rax, [rip + .Lstart + PARAMETER_SEQUENCE]
        jmp 1f
.Lopen_keys:
        xor ecx, ecx
        rdpkru
        mov [r10 + HEAD_READER_KEYS], eax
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

ENTRY(support_checked_lookup)
        mov eax, [rsi]
        cmp rax, [rdi + 16]
        jb .Llookup
        xor eax, eax
        ret

ENTRY(support_lookup)
.Llookup:
        mov eax, [rsi]
        imul rax, [rdi + 8]
        add rax, [rdi]
        ret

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

/* (count, callback, context) */
ENTRY(support_loop)
        mov [rbp], rbx
        mov [rbp + 8], rdi
        mov [rbp + 16], rsi
        mov [rbp + 24], rdx
        add rbp, HELPER_STACK_SIZE
        xor ebx, ebx
        jmp 2f
1:      mov rdi, rbx
        mov rsi, [rbp - 8]
        call [rbp - 16]
        inc rbx
        test rax, rax
        jnz 3f
2:      cmp rbx, [rbp - 24]
        jb 1b
3:      sub rbp, HELPER_STACK_SIZE
        mov rbx, [rbp]
        ret

ENTRY(support_end)

        .section .note.GNU-stack, "", @progbits
