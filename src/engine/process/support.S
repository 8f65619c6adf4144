/* The code that stands between a patched instruction and the translated BPF, and the helpers that BPF calls. It is
 * copied into the process as data, so it refers to nothing outside itself. It uses general registers only. */
#include "engine/process/support.h"

        .intel_syntax noprefix
        .section .rodata

#define PARAMETER(name) qword ptr [rip + .Lstart + PARAMETER_##name]
#define REGISTER(number) qword ptr [rcx + FRAME_REGISTERS + 8 * number]
#define ENTRY(name) .globl name; .hidden name; .p2align 4; name:

        .p2align 6
ENTRY(support_start)
.Lstart:
        .zero PARAMETERS_SIZE

/* Fires the probes of one site, and changes no register and no flag. The trampoline has left the stack thus:
 *
 *     rsp + 0   return address      rsp + 8   site      rsp + 16   from that address to the site's
 *
 * The instruction at the return address is the lea that takes rsp back to where the program had it. */
ENTRY(support_fire)
        push rax
        seto al
        lahf
        push rax
.Lat_gate:
        mov rax, PARAMETER(GATE)
        cmp dword ptr [rax + GATE_STATE], GATE_OPEN
        jne .Lnot_open
        cmp dword ptr [rsp + 24], LAST_WATCH
        jbe .Lwatched
        mov rax, PARAMETER(OWNER)
        test dword ptr [rax], 0x3fffffff
        jz .Lleave
        mov rax, PARAMETER(MEMORY)
        cmp qword ptr [rax + CONTROL_RUNNING], 0
        je .Lleave
        push rcx
        push rdx
        push rsi
        push rdi

        /* The lane is that of the CPU. A thread that moves meanwhile only shares it. */
        cmp PARAMETER(HAS_RDPID), 0
        je .Lask_segment
        rdpid rdi
.Lhave_cpu:
        and edi, 0xfff
        cmp rdi, PARAMETER(LANE_COUNT)
        jae .Lno_such_lane
.Lhave_lane:
        mov rsi, rdi
        imul rsi, PARAMETER(LANE_SIZE)
        add rsi, PARAMETER(LANES)
        lea rcx, [rsi + LANE_SIZE]
        xor edx, edx
.Ltry_frame:
        mov rax, [rcx]
        test al, 1
        jnz .Lnext_frame
        push rdx
        mov rdx, PARAMETER(GATE)
        mov rdx, [rdx] /* the process's id in the high half, and 1 in the low */
        push rax
        mov eax, eax
        add rdx, rax
        pop rax
        lock cmpxchg [rcx], rdx
        pop rdx
        jne .Lnext_frame

        /* rcx is the frame. The stack holds rdi rsi rdx rcx flags rax, and then the trampoline's words. */
        mov rsi, rsp
        cmp PARAMETER(STACKS), 0
        jne .Lswitch_stack
.Lhave_stack:
        push rsi
        push rcx
        push r8
        push r9
        push r10
        push r11
        mov rax, [rsi + 40]
        mov REGISTER(0), rax
        mov rax, [rsi + 24]
        mov REGISTER(1), rax
        mov rax, [rsi + 16]
        mov REGISTER(2), rax
        mov REGISTER(3), rbx
        mov rdx, [rsi + 48]
        mov eax, [rdx + 4]
        lea rax, [rsi + rax + 56]
        add rdx, [rsi + 64]
        mov REGISTER(16), rdx
        mov REGISTER(4), rax
        mov REGISTER(5), rbp
        mov rax, [rsi + 8]
        mov REGISTER(6), rax
        mov rax, [rsi]
        mov REGISTER(7), rax
        mov REGISTER(8), r8
        mov REGISTER(9), r9
        mov REGISTER(10), r10
        mov REGISTER(11), r11
        mov REGISTER(12), r12
        mov REGISTER(13), r13
        mov REGISTER(14), r14
        mov REGISTER(15), r15
        movzx eax, byte ptr [rsi + 32]
        movzx edx, byte ptr [rsi + 33]
        shl eax, 11
        or eax, edx
        mov REGISTER(18), rax
        mov rdi, [rcx + FRAME_SELF]
        mov esi, [rsi + 56]
        call PARAMETER(ENTRY)
        pop r11
        pop r10
        pop r9
        pop r8
        pop rcx
        pop rsp
        inc qword ptr [rcx] /* gives the frame back, and with it any stack of its own */
.Lrestore:
        pop rdi
        pop rsi
        pop rdx
        pop rcx
.Lleave:
        pop rax
        add al, 0x7f
        sahf
        pop rax
        ret

.Lask_segment:
        mov edi, 0x7b
        lsl edi, edi
        jmp .Lhave_cpu
.Lno_such_lane:
        xor edi, edi
        jmp .Lhave_lane
.Lnext_frame:
        add rcx, PARAMETER(FRAME_SIZE)
        inc edx
        cmp rdx, PARAMETER(LEVELS)
        jb .Ltry_frame
        lock inc qword ptr [rsi + LANE_FIRING_DROPS]
        jmp .Lrestore
.Lswitch_stack:
        imul rdi, PARAMETER(LEVELS)
        lea rdi, [rdi + rdx + 1]
        shl rdi, OWN_STACK_SHIFT
        add rdi, PARAMETER(STACKS)
        mov rsp, rdi
        jmp .Lhave_stack

.Lnot_open:
        ja .Lleave
        cmp PARAMETER(FOLLOWS), 0
        je .Lleave
        mov eax, WATCH_NEWBORN
        call .Lwatch
        jmp .Lat_gate
.Lwatched:
        mov eax, [rsp + 24]
        call .Lwatch
        jmp .Lleave

        /* rt_on_watch(rax, the program's rdi, rsi and rax) */
.Lwatch:
        .irp name, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        push \name
        .endr
        mov rdx, rsi
        mov rsi, rdi
        mov rdi, rax
        mov rcx, [rsp + 80]
        call PARAMETER(WATCH)
        .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx
        pop \name
        .endr
        ret

/* The helpers follow the System V convention, as the translated code does. */

ENTRY(support_lookup)
        mov eax, [rsi]
        imul rax, [rdi + 8]
        add rax, [rdi]
        ret

/* (to, size, from) */
ENTRY(support_copy)
        xor eax, eax
        cmp rsi, 256
        jae 3f
        jmp 2f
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
3:      mov rcx, rsi
        mov rsi, rdx
        rep movsb
        ret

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
        push rbx
        push rdi
        push rsi
        push rdx
        xor ebx, ebx
        jmp 2f
1:      mov rdi, rbx
        mov rsi, [rsp]
        call [rsp + 8]
        inc rbx
        test rax, rax
        jnz 3f
2:      cmp rbx, [rsp + 16]
        jb 1b
3:      add rsp, 24
        pop rbx
        ret

ENTRY(support_clock)
        push rbp
        mov rbp, rsp
        sub rsp, 16
        and rsp, -16
        mov edi, 1 /* CLOCK_MONOTONIC */
        mov rsi, rsp
        call PARAMETER(CLOCK)
        imul rax, [rsp], 1000000000
        add rax, [rsp + 8]
        leave
        ret

ENTRY(support_thread)
        mov rax, PARAMETER(GATE)
        mov rax, [rax + GATE_THREAD_OFFSET]
        test rax, rax
        jz 1f
        mov eax, fs:[rax]
        ret
1:      mov eax, 186 /* gettid */
        syscall
        ret

/* (number, six arguments) */
ENTRY(support_syscall)
        mov rax, PARAMETER(GATE)
        cmp dword ptr [rax + GATE_IS_FILTERED], 0
        mov rax, -1
        jne 1f
        mov rax, rdi
        mov rdi, [rsi]
        mov rdx, [rsi + 16]
        mov r10, [rsi + 24]
        mov r8, [rsi + 32]
        mov r9, [rsi + 40]
        mov rsi, [rsi + 8]
        syscall
1:      ret

ENTRY(support_end)

        .section .note.GNU-stack, "", @progbits
