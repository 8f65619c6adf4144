#include "target/ptrace/continuation.h"

#include "machine/ptrace.h"
#include "target/process/seccomp.h"
#include "target/ptrace/continuation_place.h"
#include "target/ptrace/continuation_stub.h"

#include <string.h>

static bool is_forbidden(const struct continuation *continuation, uint64_t place)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct seccomp_filters filters = seccomp_read(continuation->thread, &arena);
    for (size_t index = 0; index < continuation->count; index++) {
        struct system_call call = {(uint32_t)continuation->steps[index].number, .place = place};
        memcpy(call.arguments, continuation->steps[index].arguments, sizeof call.arguments);
        if (seccomp_run_all(&filters, &call) == SECCOMP_FORBIDS)
            return true;
    }
    return false;
}

bool continuation_enter(struct continuation *continuation, uint64_t *stub)
{
    if (!*stub || !continuation_stub_around(continuation->thread, *stub))
        *stub = continuation_stub_place(continuation->thread, thread_pc(&continuation->registers));
    return *stub && !is_forbidden(continuation, *stub + continuation_stub_code().after_call) &&
           continuation_stub_enter(continuation, *stub);
}

bool continuation_leave(pid_t thread, struct user_regs_struct *registers, uint64_t *began, bool *is_unfinished)
{
    uint64_t stub = continuation_stub_around(thread, thread_pc(registers));
    return stub && continuation_stub_leave(thread, stub, registers, began, is_unfinished);
}
