/* The code that stands between a patched instruction and the translated BPF, and the helpers that BPF calls. It is
 * copied into the process as data, so it refers to nothing outside itself. It uses general registers only.
 *
 * A thread's stack may have almost no room left, so a firing keeps its data on a probe stack of ours, which grows upward
 * from %rbp. But %rsp stays on the thread's own stack, for return addresses alone. A signal handler that interrupts a
 * probe therefore runs where it would have run anyway, with all the room that it would have had.
 *
 * The way to a probe changes only %rax, %rcx, %rdx and %rbp here. The translator adds the rest of the stub, which saves
 * what the program's own code changes. */
#include "arch/x86_64/jit/offsets.h"

        .intel_syntax noprefix
        .section .rodata

#define PARAMETER(name) qword ptr [rip + .Lstart + PARAMETER_##name]
#define SAVED(base, name) qword ptr [base + 8 * .Lnumber_##name]
#define HEAD(base, name) qword ptr [base + HEAD_##name]
#define NOTED(name) qword ptr [rcx + SCRATCH_REGISTERS + 8 * .Lnumber_##name]
#define PUSHED(name) qword ptr [rsp + PUSHED_##name]
#define BACK PUSHED(BACK)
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
         * rcx or rdx points to it, or rbp into its stack: see storage/stuck_firings.c. */
        .macro TAKE_LOCK
        mov rax, [rax + GATE_STATE]
        or rax, 1
        xchg [rdx + LOCK_HOLDER], rax
        test rax, rax
        .endm

        /* To rax. */
        .macro FIND_STACK lock=rdx
        mov rax, \lock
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

/* Takes one of the CPU's own locks: see struct rt_stack_lock. No other thread can take one until this sequence ends, so
 * the search may prepare a stack that is still free. rdx is the offset of the struct rseq throughout. */
LABEL(support_lock_start)
.Lsearch_own:
        js .Lno_own_lock
.Lfirst_own:
        mov ecx, fs:[rdx + SEQUENCE_CPU]
        lea ecx, [2 * rcx + 1]
        imul ecx, ecx, LOCK_SIZE
        add rcx, PARAMETER(LOCKS)
1:      cmp qword ptr [rcx + LOCK_HOLDER], 0
        je 2f
        add rcx, PARAMETER(OWN_STEP)
        cmp rcx, PARAMETER(OWN_END)
        jb 1b
        mov ecx, fs:[rdx + SEQUENCE_CPU]
        mov qword ptr [rax + GATE_OWN_LOCKS + 8 * rcx], -1
.Lno_own_lock:
        jmp support_lock_abort
2:      sub rcx, PARAMETER(LOCKS)
        lock or [rax + GATE_LOCK_BITS], rcx
        add rcx, PARAMETER(LOCKS)
        FIND_STACK rcx
        mov HEAD(rax, LOCK), rcx
        mov HEAD(rax, RANK), -1
        mov HEAD(rax, SCRATCH), 0 /* so that it goes through rt_find_scratch_for() */
        mov ecx, fs:[rdx + SEQUENCE_CPU]
        mov HEAD(rax, CPU), rcx
        shl ecx, 3
        add rcx, PARAMETER(GATE)
        mov rax, HEAD(rax, LOCK)
        mov [rcx + GATE_OWN_LOCKS], rax
        mov rcx, rax
        mov rax, PARAMETER(GATE)
        jmp .Lfound_own

/* Both fire the probes of one site, and change no register and no flag. The return address leads to the constants that
 * patch/trampolines.c draws. The first is not for watches, and goes the second's way whenever something is unusual. */
ENTRY(support_fire_plainly)
        PUSH_FIRST
        mov rax, PARAMETER(GATE)
        mov rdx, [rax + GATE_PLAIN_OFFSET]
        test rdx, rdx
        jz .Lpushed
        lea rcx, [rip + .Lstart + PARAMETER_LOCK_SEQUENCE]
        mov fs:[rdx + SEQUENCE_DESCRIPTOR], rcx
        cmp qword ptr [rax + GATE_LENDERS], 0
        jne support_lock_abort
        mov ecx, fs:[rdx + SEQUENCE_CPU]
        cmp rcx, PARAMETER(OWNING_CPUS)
        jae support_lock_abort
        mov rcx, [rax + GATE_OWN_LOCKS + 8 * rcx]
        test rcx, rcx
        jle .Lsearch_own
        cmp qword ptr [rcx + LOCK_HOLDER], 0
        jne .Lfirst_own
.Lfound_own:
        mov rax, [rax + GATE_STATE]
        cmp eax, GATE_OPEN
        jne support_lock_abort
        mov [rcx + LOCK_HOLDER], rax
LABEL(support_lock_end)
        mov qword ptr fs:[rdx + SEQUENCE_DESCRIPTOR], 0
        mov rdx, rax
        FIND_STACK rcx
        mov SAVED(rax, rbp), rbp
        mov rbp, rax
        mov HEAD(rbp, RSP), rsp

        /* rbp is the probe stack, and rdx the gate's state, which is open, with the process's id in the high half. */
.Lat_probe:
        mov rax, PARAMETER(MEMORY)
        test dword ptr [rax + CONTROL_OWNER], 0x3fffffff
        jz .Lgive_stack_back
        cmp qword ptr [rax + CONTROL_RUNNING], 0
        je .Lgive_stack_back
        mov rcx, HEAD(rbp, SCRATCH)
        test rcx, rcx
        jz .Lcrowded
        mov eax, [rcx]
        test al, 1
        jnz .Lcrowded
        add rdx, rax /* one more, and marked as this process's */
        cmp PARAMETER(SHARES_SCRATCH), 0
        jne .Lcontend
        mov [rcx], rdx /* the tracer allows for the time that this takes to be seen: see consume/quiescence.h */

        /* rcx is the scratch area. */
.Lhave_scratch:
        mov HEAD(rbp, SEQUENCE), rdx
        mov rax, HEAD(rbp, CPU)
        mov [rcx + SCRATCH_CPU], rax
        mov rdx, BACK
        movzx eax, byte ptr [rdx + BACK_SKIPPED]
        lea rax, [rsp + rax + PUSHED_BACK + 8]
        mov NOTED(rsp), rax
        mov eax, [rdx + BACK_SITE]
        or eax, dword ptr [rip + .Lstart + PARAMETER_READS_REGISTERS]
        test al, SITE_READS_REGISTERS
        jnz .Lnote_registers
.Lhave_registers:
        cmp PARAMETER(MOVES_RSP), 0
        je .Lprogram
        /* Go handles all signals on a stack of their own, and a goroutine's has no room for the vDSO. */
        mov rsp, rbp
        add rsp, PARAMETER(STACK_SIZE)
        jmp .Lprogram

        /* The tracer may have taken the scratch area back, or a signal handler may have forked, so that this is the
         * child. rax has the signals to raise. */
ENTRY(support_fired)
        mov rsp, HEAD(rbp, RSP)
        mov rcx, PARAMETER(GATE)
        mov ecx, [rcx + GATE_PROCESS]
        cmp ecx, [rbp + HEAD_SEQUENCE + 4]
        jne .Lgive_stack_back
        mov rcx, HEAD(rbp, SCRATCH)
        mov rdx, HEAD(rbp, SEQUENCE)
        cmp [rcx], rdx
        jne .Lgive_stack_back
        inc rdx
        mov [rcx], rdx
        test rax, rax
        jnz .Lraise
.Lgive_stack_back:
        mov rdx, HEAD(rbp, LOCK)
        mov rbp, SAVED(rbp, rbp)
        mov qword ptr [rdx + LOCK_HOLDER], 0
.Lleave:
        POP_AND_RETURN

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
        mov HEAD(rbp, LOCK), rdx
        mov HEAD(rbp, RSP), rsp
        mov HEAD(rbp, CPU), rcx
.Lat_gate:
        mov rdx, PARAMETER(GATE)
        mov rdx, [rdx + GATE_STATE]
        cmp edx, GATE_OPEN
        jne .Lnot_open
        mov rax, BACK
        mov eax, [rax + BACK_SITE]
        cmp eax, LAST_WATCH
        ja .Lat_probe
        call .Lcall_watch
        jmp .Lgive_stack_back

.Lnote_registers:
        movsxd rax, dword ptr [rdx + BACK_DISTANCE]
        add rax, rdx
        mov NOTED(rip), rax
        mov rax, PUSHED(RAX)
        mov NOTED(rax), rax
        mov rax, PUSHED(RCX)
        mov NOTED(rcx), rax
        mov rax, PUSHED(RDX)
        mov NOTED(rdx), rax
        mov rax, SAVED(rbp, rbp)
        mov NOTED(rbp), rax
        .irp name, rbx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov [rcx + SCRATCH_REGISTERS + 8 * .Lnumber_\name], \name
        .endr
        movzx eax, byte ptr [rsp + PUSHED_FLAGS]
        shl eax, 11
        mov al, [rsp + PUSHED_FLAGS + 1]
        mov NOTED(flags), rax
        mov eax, [rdx + BACK_SITE]
        and eax, ~SITE_READS_REGISTERS
        jmp .Lhave_registers

.Lask_segment:
        mov ecx, 0x7b
        lsl ecx, ecx
        jmp .Lhave_cpu

        /* Each CPU starts at a lock of its own, and steps over those of the others. Above the CPU's number, rcx counts
         * the locks that have been tried. */
.Lsearch:
        cmp rcx, PARAMETER(OWNING_CPUS)
        jae 1f
        mov rax, PARAMETER(GATE)
        mov qword ptr [rax + GATE_OWN_LOCKS + 8 * rcx], 0 /* one of those may be free again */
1:      mov rdx, rcx
        imul rdx, PARAMETER(LOCK_SPACING)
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
        cmp rax, PARAMETER(LOCK_COUNT)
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
        mov rax, [rcx]
        dec rdx
        cmp eax, edx
        jne .Lcrowded
        inc rdx
        lock cmpxchg [rcx], rdx
        je .Lhave_scratch
.Lcrowded:
        mov eax, WATCH_CROWDED
        call .Lcall_watch
        mov HEAD(rbp, SCRATCH), rax
        test rax, rax
        jnz .Lat_gate
        mov rax, PARAMETER(LANES)
        lock inc qword ptr [rax + LANE_FIRING_DROPS]
        jmp .Lgive_stack_back

.Lraise:
        mov rdx, rax
        mov eax, WATCH_RAISED
        call .Lcall_watch
        jmp .Lgive_stack_back

.Lnot_open:
        ja .Lgive_stack_back
        mov eax, WATCH_NEWBORN
        call .Lcall_watch
        jmp .Lat_gate

        /* rt_on_watch(eax, the head of the probe stack, rdx). The stack has one word more here. */
.Lcall_watch:
        .irp name, rbx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov [rbp + 8 * .Lnumber_\name], \name
        .endr
        mov edi, eax
        mov rsi, rbp
        mov rax, [rsp + 8 + PUSHED_RAX]
        mov SAVED(rbp, rax), rax
        mov rax, [rsp + 8 + PUSHED_RDX]
        mov SAVED(rbp, rdx), rax
        mov rax, [rsp + 8 + PUSHED_BACK]
        movzx eax, byte ptr [rax + BACK_SKIPPED]
        lea rax, [rsp + rax + PUSHED_BACK + 16]
        mov SAVED(rbp, rsp), rax
        mov HEAD(rbp, WATCH_RSP), rsp
        cmp PARAMETER(MOVES_RSP), 0
        je 1f
        mov rsp, rbp
        add rsp, PARAMETER(STACK_SIZE)
1:      add rbp, HEAD_SIZE
        call PARAMETER(WATCH)
        sub rbp, HEAD_SIZE
        mov rsp, HEAD(rbp, WATCH_RSP)
        .irp name, rbx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov \name, [rbp + 8 * .Lnumber_\name]
        .endr
        ret

/* These stand in for support_fire at a site that has a filter: see enum site_filter. The second has an entry for each
 * register, all of one length. */
ENTRY(support_fire_after_skips)
        PUSH_FIRST
        mov rax, PARAMETER(GATE)
        dec qword ptr [rax + GATE_FIRINGS_TO_SKIP]
        js .Lpushed
        POP_AND_RETURN

ENTRY(support_fire_if_awaited)
        .irp name, [rsp+PUSHED_RAX], rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
1:      PUSH_FIRST
        mov rcx, \name
        jmp .Lcompare_awaited
        .org 1b + 20, 0xcc
        .endr
LABEL(support_fire_if_awaited_end)
.Lcompare_awaited:
        mov rax, PARAMETER(GATE)
        cmp rcx, [rax + GATE_AWAITED_ARGUMENT]
        je .Lpushed
        POP_AND_RETURN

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
LABEL(support_lock_abort)
        mov qword ptr fs:[rdx + SEQUENCE_DESCRIPTOR], 0
        jmp .Lpushed

/* The way in from the tracer's own C, with four arguments. Its probe stack is a piece of the calling thread's stack. */
ENTRY(support_request)
        .irp name, rbx, rbp, r12, r13, r14, r15
        push \name
        .endr
        sub rsp, PARAMETER(STACK_SIZE)
        mov rbp, rsp
        call .Lprogram
        add rsp, PARAMETER(STACK_SIZE)
        .irp name, r15, r14, r13, r12, rbp, rbx
        pop \name
        .endr
        ret

#include "arch/x86_64/jit/support_helpers.S"

ENTRY(support_end)
.Lprogram:

        .section .note.GNU-stack, "", @progbits
