#include "target/ptrace/continuation_frame.h"

#include "machine/operand.h"
#include "target/process/seccomp.h"
#include "target/process/thread_access.h"
#include "target/ptrace/freeze.h"
#include "target/ptrace/stop_codes.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

static_assert(offsetof(struct continuation_frame, passed_error) == FRAME_PASSED_ERROR &&
                  offsetof(struct continuation_frame, arguments) == FRAME_ARGUMENTS &&
                  offsetof(struct continuation_frame, rsp) == FRAME_RSP &&
                  offsetof(struct continuation_frame, rip) == FRAME_RIP &&
                  offsetof(struct continuation_frame, flags) == FRAME_FLAGS,
              "the stub's offsets in a frame");
static_assert(offsetof(struct call_step, expected) == STEP_EXPECTED && offsetof(struct call_step, done) == STEP_DONE &&
                  offsetof(struct call_step, if_zero) == STEP_IF_ZERO && sizeof(struct call_step) == STEP_SIZE,
              "the stub's offsets in a step");

#define NO_RESULT INT64_MIN

struct call_step continuation_step_of(const struct user_regs_struct *registers)
{
    return (struct call_step){
        registers->orig_rax,
        {registers->rdi, registers->rsi, registers->rdx, registers->r10, registers->r8, registers->r9},
        NO_RESULT};
}

static void set_arguments(struct user_regs_struct *registers, const uint64_t arguments[6])
{
    unsigned long long *const places[] = {&registers->rdi, &registers->rsi, &registers->rdx,
                                          &registers->r10, &registers->r8,  &registers->r9};
    for (size_t index = 0; index < COUNT_OF(places); index++)
        *places[index] = arguments[index];
}

static uint64_t lowest_kept(const struct continuation *continuation)
{
    return (continuation->registers.rsp - RED_ZONE) / sizeof(uint64_t) * sizeof(uint64_t) - continuation->kept_size;
}

uint64_t continuation_keep(struct continuation *continuation, const void *bytes, size_t size)
{
    continuation->kept_size += align_up(size, sizeof(uint64_t));
    assert(continuation->kept_size <= MOST_KEPT_BYTES);
    memcpy(continuation->kept + MOST_KEPT_BYTES - continuation->kept_size, bytes, size);
    return lowest_kept(continuation);
}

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

/* From the new rsp up: the frame, the steps, the kept bytes, the red zone. Returns that rsp, or 0. */
static uint64_t write_frame(const struct continuation *continuation)
{
    const struct user_regs_struct *registers = &continuation->registers;
    size_t steps_size = continuation->count * sizeof *continuation->steps;
    struct continuation_frame frame = {.step = lowest_kept(continuation) - steps_size,
                                       .passed_error = continuation->passed_error,
                                       .number = registers->orig_rax,
                                       .began = continuation->began,
                                       .rsp = registers->rsp,
                                       .rip = registers->rip,
                                       .flags = registers->eflags,
                                       .segments = registers->cs | registers->ss << 48};
    memcpy(frame.arguments, continuation_step_of(registers).arguments, sizeof frame.arguments);
    uint8_t bytes[sizeof frame + sizeof continuation->steps + MOST_KEPT_BYTES];
    uint8_t *end = mempcpy(bytes, &frame, sizeof frame);
    end = mempcpy(end, continuation->steps, steps_size);
    end = mempcpy(end, continuation->kept + MOST_KEPT_BYTES - continuation->kept_size, continuation->kept_size);
    uint64_t bottom = frame.step - sizeof frame;
    return thread_write(continuation->thread, bottom, bytes, end - bytes) ? bottom : 0;
}

bool continuation_enter(struct continuation *continuation, uint64_t *stub)
{
    pid_t thread = continuation->thread;
    struct user_regs_struct registers = continuation->registers;
    if (!*stub || !continuation_stub_around(thread, *stub))
        *stub = continuation_stub_place(thread, registers.rip);
    registers.rip = *stub + STUB_OFFSET(returned);
    if (!*stub || is_forbidden(continuation, registers.rip))
        return false;
    registers.rsp = write_frame(continuation);
    registers.orig_rax = continuation->steps->number;
    registers.rax = -RESTART_NO_HANDLER;
    set_arguments(&registers, continuation->steps->arguments);
    return registers.rsp && ptrace(PTRACE_SETREGS, thread, NULL, &registers) == 0;
}

/* What the stub makes of the result of its last step. */
static int64_t sum_up(const struct continuation_frame *frame, const struct call_step *step, int64_t result)
{
    if (result >= 0)
        return result ? step->done + result : step->if_zero;
    return step->done && result != frame->passed_error ? step->done : result;
}

bool continuation_leave(pid_t thread, struct user_regs_struct *registers, uint64_t *began, bool *is_unfinished)
{
    uint64_t stub = continuation_stub_around(thread, registers->rip);
    uint64_t offset = registers->rip - stub;
    if (!stub)
        return false;
    *is_unfinished = false;
    if (offset == STUB_OFFSET(left)) {
        registers->rip = registers->rcx;
        return true;
    }
    struct continuation_frame frame;
    struct call_step step;
    uint64_t address = registers->rsp + (offset == STUB_OFFSET(pushed) ? sizeof(uint64_t) : 0);
    if (!thread_read(thread, address, &frame, sizeof frame) || !thread_read(thread, frame.step, &step, sizeof step))
        return false;

    int64_t result = (int64_t)registers->rax;
    bool is_in_kernel = (int64_t)registers->orig_rax >= 0;
    if (offset < STUB_OFFSET(returned) || offset == STUB_OFFSET(advanced)) {
        *is_unfinished = true;
    } else if (offset < STUB_OFFSET(summed)) {
        bool is_advancing = result == step.expected;
        if (is_advancing && !thread_read(thread, frame.step + sizeof step, &step, sizeof step))
            return false;
        *is_unfinished = is_advancing || freeze_will_restart(registers) || (is_in_kernel && result == -EINTR);
        result = sum_up(&frame, &step, result);
    }
    registers->rax = *is_unfinished ? step.done ?: -EINTR : result;
    registers->orig_rax = *is_unfinished || is_in_kernel ? frame.number : (uint64_t)-1;
    set_arguments(registers, frame.arguments);
    registers->rsp = frame.rsp;
    registers->rcx = registers->rip = frame.rip;
    registers->r11 = registers->eflags = frame.flags;
    *began = frame.began;
    return true;
}
