/* The names and layouts in the Linux kernel that depend on the processor. */
#pragma once

/* Of the functions in the table of system calls. */
#define KERNEL_SYSCALL_PREFIX "__x64_sys_"
/* Of the labels in the code by which system calls of the native ABI enter. */
#define KERNEL_SYSCALL_ENTRY_PREFIX "entry_SYSCALL_64"
/* Of the code that stands in for indirect branches and returns. */
#define KERNEL_THUNK_PREFIXES "__x86_", "__SCT__", "srso_", "retbleed_", "its_return_thunk"
/* The kernel's own image lies between these addresses, wherever it was placed, and starts at a multiple of the third.
 */
#define KERNEL_IMAGE_START UINT64_C(0xffffffff80000000)
#define KERNEL_IMAGE_END UINT64_C(0xffffffffc0000000)
#define KERNEL_IMAGE_ALIGNMENT UINT64_C(0x200000)
/* How an oops names the instruction that faulted. */
#define KERNEL_OOPS_PC_PREFIX "RIP: 0010:"
/* As the gdb remote protocol names the processor. */
#define KERNEL_GDB_ARCHITECTURE "i386:x86-64"
/* Of the variable boot_cpu_data. */
#define KERNEL_CPU_DATA_TYPE "struct cpuinfo_x86"
/* Globs for the functions in which a CPU idles. */
#define KERNEL_IDLE_FUNCTIONS                                                                                          \
    "arch_cpu_idle*", "default_idle*", "cpuidle_enter*", "acpi_idle_*", "acpi_safe_halt", "intel_idle*",               \
        "mwait_idle*", "poll_idle"

/* D expressions for the tracepoint sys_exit(registers, result). A 32-bit call, which TS_COMPAT marks, has other numbers
 * and other registers. */
#define D_SAVED_REGISTER(name) "((struct pt_regs *)arg0)->" name
#define D_BY_ABI(native, compatible) "(curthread->thread_info.status & 2 ? " compatible " : " native ")"
#define D_CALL_IS(native, compatible) D_SAVED_REGISTER("orig_ax") " == " D_BY_ABI(native, compatible)
#define D_CALL_IS_EXECVE D_CALL_IS("59", "11")
#define D_CALL_IS_EXECVEAT D_CALL_IS("322", "358")
#define D_CALL_IS_SIGTIMEDWAIT D_CALL_IS("128", "177")
#define D_FIRST_CALL_ARGUMENT D_BY_ABI(D_SAVED_REGISTER("di"), D_SAVED_REGISTER("bx"))
#define D_SECOND_CALL_ARGUMENT D_BY_ABI(D_SAVED_REGISTER("si"), D_SAVED_REGISTER("cx"))

/* For page_fault_user(address, registers, code) and page_fault_kernel: the page was there, but did not allow the
 * access. */
#define D_FAULT_IS_OF_PROTECTION "(arg2 & 1)"
