/* What the kernel offers its BPF programs. */
#pragma once

#include "machine/kernel_registers.h"
#include "probe/runtime.h"

static long (*const helper_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const helper_delete)(void *map, const void *key) = (void *)3;
static u64 (*const helper_clock)(void) = (void *)5;
static u32 (*const helper_random)(void) = (void *)7;
static u32 (*const helper_cpu)(void) = (void *)8;
static u64 (*const helper_pid_and_tid)(void) = (void *)14;
static u64 (*const helper_gid_and_uid)(void) = (void *)15;
static long (*const helper_command)(void *to, u32 size) = (void *)16;
static u64 (*const helper_task)(void) = (void *)35;
static long (*const helper_write_user)(u64 address, const void *from, u64 size) = (void *)36;
static long (*const helper_stack)(void *context, void *to, u64 size, u64 flags) = (void *)67;
static long (*const helper_signal)(u32 signal) = (void *)109;
static long (*const helper_signal_thread)(u32 signal) = (void *)117;
static long (*const helper_read_user)(void *to, u64 size, u64 address) = (void *)112;
static long (*const helper_read_kernel)(void *to, u64 size, u64 address) = (void *)113;
static long (*const helper_read_user_string)(void *to, u64 size, u64 address) = (void *)114;
static long (*const helper_read_kernel_string)(void *to, u64 size, u64 address) = (void *)115;
static long (*const helper_read_user_sleeping)(void *to, u64 size, u64 address) = (void *)148;
static void *(*const helper_typed_task)(void) = (void *)158;
static long (*const helper_each_element)(void *map, void *callback, void *context, u64 flags) = (void *)164;
static u64 (*const helper_cookie)(void *context) = (void *)174;
static u64 (*const helper_task_registers)(void *task) = (void *)175;

/* A flag of helper_update(), and results of that and helper_delete() */
enum { ONLY_IF_NEW = 1, ALREADY_THERE = -17, NOT_THERE = -2 };

/* The linker looks these up in the running kernel, and only for the functions that a program calls. */
#define RT_OFFSET(structure, member) RT_CONSTANT(offset__##structure##__##member)
#define RT_OFFSET_OR_0(structure, member) RT_CONSTANT(optional__##structure##__##member)
#define RT_SYMBOL(name) RT_CONSTANT(symbol__##name)

/* These two give 0 where there is nothing to read. */
RT_INLINE u64 kernel_word(u64 address)
{
    u64 word = 0;
    helper_read_kernel(&word, sizeof word, address);
    return word;
}

RT_INLINE u32 kernel_int(u64 address)
{
    u32 value = 0;
    helper_read_kernel(&value, sizeof value, address);
    return value;
}

/* The address of the registers of a thread's user mode, which lie at the same place on every kernel stack. */
RT_INLINE u64 registers_of(u64 scratch, u64 task)
{
    u64 registers = helper_task_registers(helper_typed_task());
    RT_PIN(registers);
    struct rt_scratch *state = rt_scratch(scratch);
    state->word = registers; /* read back, it is a plain number, on which the verifier allows arithmetic */
    u64 current = helper_task();
    if (task == current)
        return RT_READ(state->word);
    return RT_READ(state->word) - kernel_word(current + RT_OFFSET(task_struct, stack)) +
           kernel_word(task + RT_OFFSET(task_struct, stack));
}

RT_INLINE struct rt_cpu *cpu_state(u64 cpu)
{
    return rt_aligned(RT_CONSTANT(cpus) + cpu * sizeof(struct rt_cpu));
}

u64 rt_task_pid(u64 scratch, u64 task);
u64 rt_task_tid(u64 scratch, u64 task);
u64 rt_task_name(u64 out, u64 task);

/* Of the table in which the hidden variable behind vtimestamp lies. */
u64 rt_add_virtual_time(u64 thread, u64 time, u64 creates);
/* What the compiler generates: frees each of a thread's variables. */
u64 rt_forget_thread(u64 thread);
