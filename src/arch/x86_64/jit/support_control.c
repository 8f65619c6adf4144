/* What the tracer does for support.S: tells it of the processor, and gets a thread out of it. */
#include "engine/process/support.h"

#include "arch/x86_64/jit/offsets.h"
#include "machine/thread_registers.h"
#include "target/ptrace/inject.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <sys/auxv.h>

struct support_features support_find_features(void)
{
    unsigned words[4] = {0};
    __get_cpuid_count(7, 0, &words[0], &words[1], &words[2], &words[3]);
    return (struct support_features){.has_rdpid = (words[2] & bit_RDPID) != 0, .has_keys = (words[2] & bit_OSPKE) != 0};
}

bool support_can_read_thread_pointer(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

/* What support_fire has on the thread's own stack */
struct pushed {
    uint64_t rdx, rcx;
    uint8_t overflow, flags, unused[6];
    uint64_t rax, back;
};

static void restore_registers(struct user_regs_struct *registers, const struct rt_stack_head *head,
                              const struct pushed *pushed)
{
    enum { LOW_FLAGS = 0xd5, OVERFLOW_FLAG = 0x800 };
    for (unsigned each = 0; each < GENERAL_REGISTERS; each++)
        *thread_register(registers, each) = head->registers[each];
    registers->rcx = pushed->rcx;
    registers->orig_rax = -1;
    registers->eflags &= ~(uint64_t)(LOW_FLAGS | OVERFLOW_FLAG);
    registers->eflags |= (pushed->flags & LOW_FLAGS) | (pushed->overflow ? OVERFLOW_FLAG : 0);
}

/* From support_abandon on, all our code keeps %rbp in the probe stack. */
bool support_end_watch(const struct injector *injector, pid_t thread, uint64_t code, uint64_t code_size,
                       uint64_t stack_size)
{
    struct user_regs_struct registers = {0};
    struct rt_stack_head head;
    struct pushed pushed;
    uint32_t site = 0;
    int32_t distance = 0;
    error_free(freeze_get_registers(thread, &registers));
    uint64_t place = registers.rip - code;
    if (place < (uint64_t)(support_abandon - support_start) || place >= code_size ||
        !injector_read(injector, registers.rbp & -stack_size, &head, sizeof head) ||
        !injector_read(injector, head.sp, &pushed, sizeof pushed) ||
        !injector_read(injector, pushed.back + BACK_SITE, &site, sizeof site) ||
        !injector_read(injector, pushed.back + BACK_DISTANCE, &distance, sizeof distance) ||
        (site != RT_WATCH_CALL && site != RT_WATCH_CALL_ENDED))
        return false;
    restore_registers(&registers, &head, &pushed);
    registers.rip = pushed.back + distance;
    struct error *error = freeze_set_registers(thread, &registers);
    error_free(error);
    return !error && injector_write(injector, (uintptr_t)head.lock, &(uint64_t){0}, sizeof(uint64_t));
}
