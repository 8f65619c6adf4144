#include "target/ptrace/interruption.h"

#include "base/clock.h"
#include "machine/page.h"
#include "machine/ptrace.h"
#include "target/process/seccomp.h"
#include "target/process/thread_access.h"
#include "target/ptrace/continuation.h"
#include "target/ptrace/continuation_stub.h"
#include "target/ptrace/timeout.h"
#include "target/ptrace/transfer.h"
#include "target/space.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define SHORTEST_ROUND (20 * MILLISECOND)
enum { ROUND_SHARE = 50, EPOLL_TIMEOUT_ARGUMENT = 3 };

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

/* These two do not report an interruption if they have anything else to return. Where the events have in fact come,
 * a second wait for them ends at once. */
static bool may_have_left_events(const struct call_step *call, int64_t result)
{
    if (is_aio_wait(call))
        return result > 0 && result < (int64_t)call->arguments[1];
    return call->number == SYS_io_uring_enter && call->arguments[3] & IORING_ENTER_GETEVENTS &&
           (uint32_t)call->arguments[2] && result == (uint32_t)call->arguments[1];
}

static enum seccomp_verdict judge(pid_t thread, const struct user_regs_struct *registers, int number)
{
    struct system_call call = {number, .place = thread_pc(registers)};
    memcpy(call.arguments, continuation_step_of(registers).arguments, sizeof call.arguments);
    return seccomp_judge(thread, &call);
}

static bool may_restart_itself(pid_t thread, const struct user_regs_struct *registers)
{
    return judge(thread, registers, SYS_restart_syscall) == SECCOMP_ALLOWS;
}

/* Only four calls go on as restart_syscall(). This tells clock_nanosleep() and poll() from the others by their
 * arguments, or gives -1. */
static int guess_sleep(pid_t thread, const struct call_step *call)
{
    const uint64_t *arguments = call->arguments;
    struct timespec span;
    if (arguments[0] <= CLOCK_TAI && !arguments[1] && thread_read(thread, arguments[2], &span, sizeof span))
        return SYS_clock_nanosleep;
    uint64_t operation = arguments[1] & FUTEX_CMD_MASK;
    bool is_count = arguments[1] < PAGE_BYTES && operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET;
    return is_count ? SYS_poll : -1;
}

/* A sleep may have gone on as restart_syscall() after an earlier stop, and then have come under a filter. Its own
 * number is lost by then, but for the code, or where one instruction makes every call, the arguments. Without those it
 * can only end early, as after SIGSTOP. */
static void undo_restart(pid_t thread, struct user_regs_struct *registers)
{
    if (thread_system_call(registers) != SYS_restart_syscall || thread_result(registers) != -RESTART_BLOCK ||
        judge(thread, registers, SYS_restart_syscall) == SECCOMP_ALLOWS)
        return;
    uint8_t code[NUMBERED_CALL_LENGTH] = {0};
    thread_read(thread, thread_pc(registers) - sizeof code, code, sizeof code);
    int number = (int)number_of_system_call(code);
    struct call_step call = continuation_step_of(registers);
    if (number < 0)
        number = guess_sleep(thread, &call);
    bool sleeps = number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_poll || number == SYS_futex;
    if (sleeps && judge(thread, registers, number) != SECCOMP_FORBIDS)
        thread_set_system_call(registers, number);
    else
        thread_set_result(registers, -EINTR);
    thread_set_registers(thread, registers);
}

static bool needs_repeating(pid_t thread, const struct user_regs_struct *registers)
{
    struct call_step call = continuation_step_of(registers);
    switch (-thread_result(registers)) {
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

void interruption_sample(pid_t thread, struct interruption *interruption)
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
    if (interruption->is_taken || !thread_get_registers(thread, &registers) || !thread_is_native(&registers) ||
        thread_awaits_result(&registers))
        return;
    bool is_unfinished = false;
    bool was_continued = continuation_leave(thread, &registers, &interruption->began, &is_unfinished);
    if (!is_job_stop)
        undo_restart(thread, &registers);
    struct call_step call = continuation_step_of(&registers);
    int64_t result = thread_result(&registers);
    bool is_ours = (int64_t)call.number >= 0 && (was_continued || !is_job_stop);
    bool is_repeated = is_ours && result < 0 && (is_unfinished || needs_repeating(thread, &registers));
    if (is_repeated)
        thread_set_result(&registers, -RESTART_NO_HANDLER);
    if (is_repeated || was_continued)
        thread_set_registers(thread, &registers);

    interruption->is_cut =
        is_repeated || (is_ours && (transfer_may_be_short(&call, result) || may_have_left_events(&call, result)));
    interruption->is_taken = interruption->is_cut || !is_job_stop;
    interruption->number = thread_system_call(&registers);
    interruption->result = thread_result(&registers);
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
    if (!thread_get_registers(thread, &registers))
        return;
    struct call_step call = continuation_step_of(&registers);
    int64_t result = thread_result(&registers);
    if (result == -EINTR || thread_will_restart(&registers) ||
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
    int64_t done = interruption->result;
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

static bool is_in_native_call(pid_t thread, const struct user_regs_struct *registers)
{
    uint8_t instruction[SYSTEM_CALL_LENGTH];
    return thread_read(thread, thread_pc(registers) - sizeof instruction, instruction, sizeof instruction) &&
           is_native_system_call(instruction);
}

/* This spares most event loops the stub. The file is read, since the code in memory may have probes in it. */
static bool shorten_in_place(const struct continuation *plan, const struct space *space)
{
    const struct call_step *step = plan->steps;
    struct user_regs_struct registers = plan->registers;
    const struct module *module = space ? space_module_at(space, thread_pc(&registers)) : NULL;
    if ((step->number != SYS_epoll_wait && step->number != SYS_epoll_pwait) || !module || !module->image)
        return false;
    uint64_t address = thread_pc(&registers) - module->bias;
    uint8_t instruction[SYSTEM_CALL_LENGTH] = {0};
    elf_image_read(module->image, address - sizeof instruction, instruction, sizeof instruction);
    thread_set_system_call_argument(&registers, EPOLL_TIMEOUT_ARGUMENT, step->arguments[EPOLL_TIMEOUT_ARGUMENT]);
    return is_native_system_call(instruction) &&
           continuation_may_change_argument(module->image, address, EPOLL_TIMEOUT_ARGUMENT) &&
           thread_set_registers(plan->thread, &registers);
}

static void continue_call(pid_t thread, struct interruption *interruption, const struct space *space)
{
    struct continuation plan = {thread, .began = interruption->began};
    if (!thread_get_registers(thread, &plan.registers) || thread_system_call(&plan.registers) != interruption->number ||
        thread_result(&plan.registers) != interruption->result || !is_in_native_call(thread, &plan.registers))
        return;
    struct call_step call = continuation_step_of(&plan.registers);
    int64_t result = interruption->result;
    int64_t ending = 0;
    if (transfer_is_known(&call))
        ending = transfer_plan(&plan, result > 0 ? result : 0);
    else
        plan_wait(&plan, interruption);
    if (ending) {
        thread_set_result(&plan.registers, ending);
        thread_set_registers(thread, &plan.registers);
    } else if (plan.count && !shorten_in_place(&plan, space)) {
        continuation_enter(&plan, &interruption->stub);
    }
}

void interruption_resume(pid_t thread, struct interruption *interruption, int signal)
{
    interruption_release(thread, interruption, signal, NULL);
}

void interruption_release(pid_t thread, struct interruption *interruption, int signal, const struct space *space)
{
    /* Another thread may have installed a filter for all before it stopped too. */
    if (interruption->is_taken && !interruption->is_cut && interruption->result == -RESTART_BLOCK) {
        interruption->is_taken = false;
        interruption_take(thread, interruption);
    }
    if (interruption->is_cut && !(signal && thread_handles_signal(thread, signal)))
        continue_call(thread, interruption, space);
    *interruption = (struct interruption){.stub = interruption->stub, .burst_end = interruption->burst_end};
}

void interruption_hide(pid_t thread)
{
    struct interruption interruption = {0};
    interruption_take(thread, &interruption);
    interruption_resume(thread, &interruption, 0);
}
