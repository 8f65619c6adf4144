/* The registers of a stopped thread, and the system call that it was stopped in. */
#include "target/ptrace/freeze_state.h"

#include "target/ptrace/stop_codes.h"

#include <errno.h>
#include <sys/ptrace.h>

struct error *freeze_get_registers(pid_t thread, struct user_regs_struct *out)
{
    if (ptrace(PTRACE_GETREGS, thread, NULL, out) < 0)
        return error_system(errno, "cannot read the registers of thread %d", thread);
    return NULL;
}

struct error *freeze_set_registers(pid_t thread, const struct user_regs_struct *registers)
{
    if (ptrace(PTRACE_SETREGS, thread, NULL, registers) < 0)
        return error_system(errno, "cannot set the registers of thread %d", thread);
    return NULL;
}

bool freeze_will_restart(const struct user_regs_struct *registers)
{
    uint64_t code = -registers->rax;
    return (int64_t)registers->orig_rax >= 0 &&
           ((code >= RESTART_SYS && code <= RESTART_NO_HANDLER) || code == RESTART_BLOCK);
}

void freeze_hide_interruption(pid_t thread)
{
    struct interruption interruption = {0};
    interruption_take(thread, &interruption);
    interruption_resume(thread, &interruption, 0);
}
