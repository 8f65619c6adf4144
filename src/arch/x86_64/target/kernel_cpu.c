/* Implements target/kernel/stopped/kernel_cpu.h for x86-64. */
#include "target/kernel/stopped/kernel_cpu.h"

#include "arch/dwarf_registers.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "machine/thread_registers.h"

#include <sys/procfs.h>

enum { CR4_LONG_ADDRESSES = 1 << 5, CR4_FIVE_LEVELS = 1 << 12, PRIVILEGE_BITS = 3, USER_CODE_64 = 0x33 };
#define CR0_PAGING (UINT64_C(1) << 31)

const char kernel_switched_out_stack[] = "task_struct.thread.sp";

/* gdb and QEMU's note agree on the order, but for the stack and frame pointers. */
static void read_general(struct cursor *cursor, enum dwarf_register seventh, enum dwarf_register eighth,
                         struct registers *out)
{
    const enum dwarf_register oldest[] = {DWARF_RAX, DWARF_RBX, DWARF_RCX, DWARF_RDX,
                                          DWARF_RSI, DWARF_RDI, seventh,   eighth};
    for (unsigned index = 0; index < DWARF_REGISTERS; index++)
        registers_set(out, index < COUNT_OF(oldest) ? oldest[index] : index, cursor_integer(cursor, 8));
}

struct system_registers {
    uint64_t cs, gs_base, other_gs_base, cr[5];
};

/* The kernel swaps the two bases as it is entered and left. */
static void set_system(const struct system_registers *system, struct kernel_cpu *out)
{
    out->has_system_registers = true;
    out->is_in_user_mode = system->cs & PRIVILEGE_BITS;
    out->per_cpu_bases[out->is_in_user_mode] = system->gs_base;
    out->per_cpu_bases[!out->is_in_user_mode] = system->other_gs_base;
    out->page_table = system->cr[3];
    if (system->cr[0] & CR0_PAGING && system->cr[4] & CR4_LONG_ADDRESSES)
        out->levels = system->cr[4] & CR4_FIVE_LEVELS ? 5 : 4;
}

/* After the pc: flags and six selectors of 32 bits; the bases of fs and gs, and the other of gs; cr0, cr2, cr3, cr4. */
bool kernel_cpu_from_stub(const uint8_t *bytes, size_t size, struct kernel_cpu *out)
{
    struct cursor cursor = cursor_over(bytes, size);
    struct system_registers system = {0};
    *out = (struct kernel_cpu){0};
    read_general(&cursor, DWARF_FP, DWARF_SP, &out->registers);
    out->flags = cursor_integer(&cursor, 4);
    system.cs = cursor_integer(&cursor, 4);
    cursor_take(&cursor, 5 * 4 + 8);
    system.gs_base = cursor_integer(&cursor, 8);
    system.other_gs_base = cursor_integer(&cursor, 8);
    for (size_t index = 0; index < COUNT_OF(system.cr); index++)
        system.cr[index] = index == 1 ? 0 : cursor_integer(&cursor, 8);
    set_system(&system, out);
    return !cursor.failed;
}

/* A version and a size; the registers and flags; ten segments, of which cs is the first and gs the fifth; cr0 to cr4;
 * and the other base of gs. */
bool kernel_cpu_from_qemu_note(const uint8_t *bytes, size_t size, struct kernel_cpu *out)
{
    struct cursor cursor = cursor_over(bytes, size);
    struct system_registers system = {0};
    *out = (struct kernel_cpu){0};
    cursor_take(&cursor, 8);
    read_general(&cursor, DWARF_SP, DWARF_FP, &out->registers);
    out->flags = cursor_integer(&cursor, 8);
    for (unsigned segment = 0; segment < 10; segment++) {
        uint64_t selector = cursor_integer(&cursor, 4);
        cursor_take(&cursor, 12);
        uint64_t base = cursor_integer(&cursor, 8);
        system.cs = segment == 0 ? selector : system.cs;
        system.gs_base = segment == 4 ? base : system.gs_base;
    }
    for (size_t index = 0; index < COUNT_OF(system.cr); index++)
        system.cr[index] = cursor_integer(&cursor, 8);
    system.other_gs_base = cursor_integer(&cursor, 8);
    set_system(&system, out);
    return !cursor.failed;
}

bool kernel_cpu_from_status_note(const uint8_t *bytes, size_t size, struct kernel_cpu *out)
{
    uint64_t words[SAVED_REGISTER_WORDS];
    if (size < sizeof(struct elf_prstatus))
        return false;
    memcpy(words, bytes + offsetof(struct elf_prstatus, pr_reg), sizeof words);
    kernel_cpu_from_saved(words, out);
    return true;
}

int64_t kernel_cpu_from_saved(const uint64_t words[SAVED_REGISTER_WORDS], struct kernel_cpu *out)
{
    struct user_regs_struct saved = {0};
    memcpy(&saved, words, SAVED_REGISTER_WORDS * sizeof *words);
    *out = (struct kernel_cpu){.flags = saved.eflags, .is_in_user_mode = saved.cs & PRIVILEGE_BITS};
    for (unsigned number = 0; number < DWARF_REGISTERS; number++)
        registers_set(&out->registers, number, *thread_register(&saved, register_of_dwarf(number)));
    return (uint16_t)saved.cs == USER_CODE_64 ? (int32_t)saved.orig_rax : -1;
}

/* struct inactive_task_frame: r15, r14, r13, r12, rbx, rbp, and the return address. */
struct registers kernel_switched_out_registers(uint64_t stack, const uint64_t words[SWITCHED_OUT_WORDS])
{
    struct registers registers = {0};
    registers_set(&registers, DWARF_SP, stack + SWITCHED_OUT_WORDS * sizeof *words);
    registers_set(&registers, DWARF_FP, words[SWITCHED_OUT_WORDS - 2]);
    registers_set(&registers, DWARF_PC, words[SWITCHED_OUT_WORDS - 1]);
    return registers;
}
