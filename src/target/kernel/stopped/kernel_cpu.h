/* The state of a stopped CPU. Each processor implements it in target/kernel_cpu.c. */
#pragma once

#include "image/dwarf/expression.h"

struct kernel_cpu {
    struct registers registers;
    uint64_t flags;
    bool is_in_user_mode;
    /* A dump by the kernel itself has none of the rest. */
    bool has_system_registers;
    uint64_t page_table;
    unsigned levels;           /* of page tables; 0 until the CPU runs 64-bit code */
    uint64_t per_cpu_bases[2]; /* one is the kernel's, and more likely the first */
};

/* Each is false if there are too few bytes. They are QEMU's answer to the packet `g`, its note in a dump, and the note
 * NT_PRSTATUS. */
bool kernel_cpu_from_stub(const uint8_t *bytes, size_t size, struct kernel_cpu *out);
bool kernel_cpu_from_qemu_note(const uint8_t *bytes, size_t size, struct kernel_cpu *out);
bool kernel_cpu_from_status_note(const uint8_t *bytes, size_t size, struct kernel_cpu *out);

enum { SAVED_REGISTER_WORDS = 21 };

/* From a struct pt_regs. Returns the number of the system call that it records, or -1. */
int64_t kernel_cpu_from_saved(const uint64_t words[SAVED_REGISTER_WORDS], struct kernel_cpu *out);

/* Where a task that is not running keeps its stack pointer, as kernel_field() takes it. */
extern const char kernel_switched_out_stack[];
enum { SWITCHED_OUT_WORDS = 7 };
/* From the words at that address. The pc is a return address. */
struct registers kernel_switched_out_registers(uint64_t stack, const uint64_t words[SWITCHED_OUT_WORDS]);
