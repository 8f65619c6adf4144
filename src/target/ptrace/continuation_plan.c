#include "target/ptrace/continuation_plan.h"

#include "base/memory.h"
#include "machine/thread_registers.h"

#include <assert.h>
#include <string.h>

#define NO_RESULT INT64_MIN

struct call_step continuation_step_of(const struct user_regs_struct *registers)
{
    struct call_step step = {thread_system_call(registers), .expected = NO_RESULT};
    for (unsigned index = 0; index < COUNT_OF(step.arguments); index++)
        step.arguments[index] = thread_system_call_argument(registers, index);
    return step;
}

uint64_t continuation_lowest_kept(const struct continuation *continuation)
{
    uint64_t top = thread_sp(&continuation->registers) - RED_ZONE;
    return top / sizeof(uint64_t) * sizeof(uint64_t) - continuation->kept_size;
}

uint64_t continuation_keep(struct continuation *continuation, const void *bytes, size_t size)
{
    continuation->kept_size += align_up(size, sizeof(uint64_t));
    assert(continuation->kept_size <= MOST_KEPT_BYTES);
    memcpy(continuation->kept + MOST_KEPT_BYTES - continuation->kept_size, bytes, size);
    return continuation_lowest_kept(continuation);
}
