#include "target/ptrace/interruption.h"

#include "arch/x86_64/code/liveness.h"
#include "base/clock.h"
#include "target/process/seccomp.h"
#include "target/process/thread_access.h"
#include "target/ptrace/freeze.h"
#include "target/ptrace/interruption_plan.h"
#include "target/ptrace/stop_codes.h"
#include "target/space.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define SHORTEST_ROUND (20 * MILLISECOND)
enum { ROUND_SHARE = 50, CODE_SEGMENT_64 = 0x33, SYSCALL_INSTRUCTION = 0x050f };

/* Besides transfers, these give EINTR after a mere stop, and have then done nothing. The last three do so only if their
 * timeout is in read-only memory. */
static const uint16_t repeatable_calls[] = {
    SYS_epoll_wait,     SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,  SYS_semtimedop,
    SYS_io_uring_enter, SYS_splice,      SYS_io_getevents, SYS_ppoll,           SYS_select, SYS_pselect6,
};

static bool is_repeatable(const struct call_step *call)
{
    for (size_t index = 0; index < COUNT_OF(repeatable_calls); index++)
        if (call->number == repeatable_calls[index])
            return true;
    return transfer_is_known(call);
}

static bool is_aio_wait(const struct call_step *call)
{
    return call->number == SYS_io_getevents || call->number == SYS_io_pgetevents;
}

/* These two keep quiet about an interruption if they have anything else to tell. Where the events have in fact come,
 * a second wait for them ends at once. */
static bool may_have_left_events(const struct call_step *call, int64_t result)
{
    if (is_aio_wait(call))
        return result > 0 && result < (int64_t)call->arguments[1];
    return call->number == SYS_io_uring_enter && call->arguments[3] & IORING_ENTER_GETEVENTS &&
           (uint32_t)call->arguments[2] && result == (uint32_t)call->arguments[1];
}

static bool may_restart_itself(pid_t thread, const struct user_regs_struct *registers)
{
    struct system_call call = {SYS_restart_syscall, .place = registers->rip};
    memcpy(call.arguments, continuation_step_of(registers).arguments, sizeof call.arguments);
    return registers->orig_rax == SYS_restart_syscall || seccomp_judge(thread, &call) == SECCOMP_ALLOWS;
}

static bool needs_repeating(pid_t thread, const struct user_regs_struct *registers)
{
    struct call_step call = continuation_step_of(registers);
    switch (-registers->rax) {
    case EINTR:
        return is_repeatable(&call);
    case RESTART_BLOCK:
        return !may_restart_itself(thread, registers);
    case RESTART_NO_HANDLER:
        return call.number == SYS_io_pgetevents;
    default:
        return false;
    }
}

void interruption_foresee(pid_t thread, struct interruption *interruption)
{
    if (sleep_sample_update(thread, &interruption->sample))
        interruption->call_stops = 0;
}

uint64_t interruption_next_round(uint64_t round_began)
{
    uint64_t now = clock_now();
    return now + smaller(larger((now - round_began) * ROUND_SHARE, SHORTEST_ROUND), SECOND);
}

static void find_beginning(pid_t thread, const struct user_regs_struct *registers, struct interruption *interruption)
{
    struct call_step call = continuation_step_of(registers);
    uint64_t slept = 0;
    /* More than the one stop at a call's end means that this is another call. */
    uint64_t start =
        interruption->call_stops <= 1 ? sleep_start(thread, &interruption->sample, interruption->call_stops + 1) : 0;
    interruption->began = timeout_read_slept(thread, &call, &slept) ? clock_now() - slept : start ?: clock_now();
}

static void take(pid_t thread, struct interruption *interruption, bool is_job_stop)
{
    struct user_regs_struct registers;
    if (interruption->is_taken || ptrace(PTRACE_GETREGS, thread, NULL, &registers) < 0 ||
        registers.cs != CODE_SEGMENT_64)
        return;
    /* It is inside a call, or about to make one. */
    if ((int64_t)registers.orig_rax >= 0 && (int64_t)registers.rax == -ENOSYS)
        return;
    bool is_unfinished = false;
    bool was_continued = continuation_leave(thread, &registers, &interruption->began, &is_unfinished);
    struct call_step call = continuation_step_of(&registers);
    int64_t result = (int64_t)registers.rax;
    bool is_ours = (int64_t)call.number >= 0 && (was_continued || !is_job_stop);
    bool is_repeated = is_ours && result < 0 && (is_unfinished || needs_repeating(thread, &registers));
    if (is_repeated)
        registers.rax = -RESTART_NO_HANDLER;
    if (is_repeated || was_continued)
        ptrace(PTRACE_SETREGS, thread, NULL, &registers);

    interruption->is_cut =
        is_repeated || (is_ours && (transfer_may_be_short(&call, result) || may_have_left_events(&call, result)));
    interruption->is_taken = interruption->is_cut || !is_job_stop;
    interruption->number = call.number;
    interruption->result = registers.rax;
    if (interruption->is_cut && !was_continued)
        find_beginning(thread, &registers, interruption);
}

void interruption_take(pid_t thread, struct interruption *interruption)
{
    take(thread, interruption, false);
}

void interruption_take_call_stop(pid_t thread, struct interruption *interruption)
{
    struct user_regs_struct registers;
    interruption->call_stops++;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) < 0)
        return;
    struct call_step call = continuation_step_of(&registers);
    int64_t result = (int64_t)registers.rax;
    if (result == -EINTR || freeze_will_restart(&registers) ||
        (interruption->burst_end && transfer_may_be_short(&call, result)))
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
}

void interruption_take_job_stop(pid_t thread, struct interruption *interruption)
{
    take(thread, interruption, true);
}

static void plan_wait(struct continuation *plan, const struct interruption *interruption)
{
    struct call_step step = continuation_step_of(&plan->registers);
    int64_t done = (int64_t)interruption->result;
    if (done > 0 && is_aio_wait(&step)) {
        step.arguments[1] -= done;
        step.arguments[2] -= done;
        step.arguments[3] += done * sizeof(struct io_event);
    } else if (done > 0) {
        step.arguments[1] = 0;
    }
    step.done = step.if_zero = done > 0 ? done : 0;
    if (timeout_shorten(plan, &step) || done >= 0)
        plan->steps[plan->count++] = step;
}

/* A call through `int $0x80` has other numbers and registers. */
static bool is_64_bit_call(pid_t thread, const struct user_regs_struct *registers)
{
    uint16_t instruction = 0;
    return thread_read(thread, registers->rip - sizeof instruction, &instruction, sizeof instruction) &&
           instruction == SYSCALL_INSTRUCTION;
}

/* This spares most event loops the stub. The file is read, since the code in memory may have probes in it. */
static bool shorten_in_place(const struct continuation *plan, const struct space *space)
{
    const struct call_step *step = plan->steps;
    const struct module *module = space ? space_module_at(space, plan->registers.rip) : NULL;
    if ((step->number != SYS_epoll_wait && step->number != SYS_epoll_pwait) || !module || !module->image)
        return false;
    uint64_t address = plan->registers.rip - module->bias;
    uint16_t instruction = 0;
    elf_image_read(module->image, address - sizeof instruction, &instruction, sizeof instruction);
    return instruction == SYSCALL_INSTRUCTION && x86_is_r10_dead(module->image, address) &&
           ptrace(PTRACE_POKEUSER, plan->thread, offsetof(struct user, regs.r10), step->arguments[3]) == 0;
}

static void continue_call(pid_t thread, struct interruption *interruption, const struct space *space)
{
    struct continuation plan = {thread, .began = interruption->began};
    if (ptrace(PTRACE_GETREGS, thread, NULL, &plan.registers) < 0 || plan.registers.orig_rax != interruption->number ||
        plan.registers.rax != interruption->result || !is_64_bit_call(thread, &plan.registers))
        return;
    struct call_step call = continuation_step_of(&plan.registers);
    int64_t result = (int64_t)interruption->result;
    int64_t ending = 0;
    if (transfer_is_known(&call))
        ending = transfer_plan(&plan, result > 0 ? result : 0);
    else
        plan_wait(&plan, interruption);
    if (ending)
        ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.rax), ending);
    else if (plan.count && !shorten_in_place(&plan, space))
        continuation_enter(&plan, &interruption->stub);
}

void interruption_resume(pid_t thread, struct interruption *interruption, int signal)
{
    interruption_release(thread, interruption, signal, NULL);
}

void interruption_release(pid_t thread, struct interruption *interruption, int signal, const struct space *space)
{
    if (interruption->is_cut && !(signal && thread_handles_signal(thread, signal)))
        continue_call(thread, interruption, space);
    *interruption = (struct interruption){.stub = interruption->stub, .burst_end = interruption->burst_end};
}
