/* Sends a thread into continuation_stub.S, and takes it out again. */
#include "target/ptrace/continuation_stub.h"

#include "arch/x86_64/code/liveness.h"
#include "arch/x86_64/ptrace/continuation_offsets.h"
#include "machine/ptrace.h"
#include "target/process/thread_access.h"

#include <assert.h>
#include <dwarf.h>
#include <string.h>

enum { POPF_SIZE = 1 };

struct continuation_frame {
    uint64_t step; /* the address of the one that is under way */
    int64_t passed_error;
    uint64_t arguments[6];
    uint64_t number;
    uint64_t began;
    /* As in a signal frame, so that whoever searches stacks for places that a thread will return to finds this one. */
    uint64_t rsp, rip, flags, segments;
};

extern const uint8_t continuation_stub_start[], continuation_stub_returned[], continuation_stub_advanced[],
    continuation_stub_summed[], continuation_stub_pushed[], continuation_stub_left[], continuation_stub_end[];

#define STUB_OFFSET(label) ((uint64_t)continuation_stub_##label - (uint64_t)continuation_stub_start)

static_assert(offsetof(struct continuation_frame, passed_error) == FRAME_PASSED_ERROR &&
                  offsetof(struct continuation_frame, arguments) == FRAME_ARGUMENTS &&
                  offsetof(struct continuation_frame, rsp) == FRAME_RSP &&
                  offsetof(struct continuation_frame, rip) == FRAME_RIP &&
                  offsetof(struct continuation_frame, flags) == FRAME_FLAGS,
              "the stub's offsets in a frame");
static_assert(offsetof(struct call_step, expected) == STEP_EXPECTED && offsetof(struct call_step, done) == STEP_DONE &&
                  offsetof(struct call_step, if_zero) == STEP_IF_ZERO && sizeof(struct call_step) == STEP_SIZE,
              "the stub's offsets in a step");

struct continuation_stub continuation_stub_code(void)
{
    return (struct continuation_stub){continuation_stub_start, STUB_OFFSET(end), STUB_OFFSET(returned)};
}

static void add_advance(struct text *out, uint32_t distance)
{
    text_append(out, &(uint8_t){DW_CFA_advance_loc4}, 1);
    text_append(out, &distance, sizeof distance);
}

/* The frame is `depth` bytes above rsp. Each offset takes two bytes as a signed LEB128 number. */
static void add_frame_rules(struct text *out, uint8_t depth)
{
    const uint8_t stack[] = {DW_CFA_def_cfa_expression, 4, DW_OP_breg7, 0x80 | (FRAME_RSP + depth), 0, DW_OP_deref};
    const uint8_t place[] = {DW_CFA_expression, DWARF_PC, 3, DW_OP_breg7, 0x80 | (FRAME_RIP + depth), 0};
    text_append(out, stack, sizeof stack);
    text_append(out, place, sizeof place);
}

void continuation_stub_add_rules(struct text *out)
{
    static const uint8_t callee_saved[] = {DW_CFA_restore | DWARF_RBX, DW_CFA_restore | DWARF_FP, DW_CFA_restore | 12,
                                           DW_CFA_restore | 13,        DW_CFA_restore | 14,       DW_CFA_restore | 15};
    static const uint8_t leaving[] = {DW_CFA_def_cfa, DWARF_SP, 0, DW_CFA_register, DWARF_PC, DWARF_RCX};
    text_append(out, callee_saved, sizeof callee_saved);
    add_frame_rules(out, 0);
    add_advance(out, STUB_OFFSET(pushed));
    add_frame_rules(out, sizeof(uint64_t));
    add_advance(out, POPF_SIZE);
    add_frame_rules(out, 0);
    add_advance(out, STUB_OFFSET(left) - STUB_OFFSET(pushed) - POPF_SIZE);
    text_append(out, leaving, sizeof leaving);
}

static void set_arguments(struct user_regs_struct *registers, const uint64_t arguments[6])
{
    for (unsigned index = 0; index < 6; index++)
        thread_set_system_call_argument(registers, index, arguments[index]);
}

/* From the new rsp up: the frame, the steps, the kept bytes, the red zone. Returns that rsp, or 0. */
static uint64_t write_frame(const struct continuation *continuation)
{
    const struct user_regs_struct *registers = &continuation->registers;
    size_t steps_size = continuation->count * sizeof *continuation->steps;
    struct continuation_frame frame = {.step = continuation_lowest_kept(continuation) - steps_size,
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

bool continuation_stub_enter(const struct continuation *continuation, uint64_t stub)
{
    struct user_regs_struct registers = continuation->registers;
    registers.rip = stub + STUB_OFFSET(returned);
    registers.rsp = write_frame(continuation);
    registers.orig_rax = continuation->steps->number;
    registers.rax = -RESTART_NO_HANDLER;
    set_arguments(&registers, continuation->steps->arguments);
    return registers.rsp && thread_set_registers(continuation->thread, &registers);
}

/* What the stub makes of the result of its last step. */
static int64_t sum_up(const struct continuation_frame *frame, const struct call_step *step, int64_t result)
{
    if (result >= 0)
        return result ? step->done + result : step->if_zero;
    return step->done && result != frame->passed_error ? step->done : result;
}

bool continuation_stub_leave(pid_t thread, uint64_t stub, struct user_regs_struct *registers, uint64_t *began,
                             bool *is_unfinished)
{
    uint64_t offset = registers->rip - stub;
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
        *is_unfinished = is_advancing || thread_will_restart(registers) || (is_in_kernel && result == -EINTR);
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

bool continuation_may_change_argument(const struct elf_image *image, uint64_t address, unsigned index)
{
    return register_of_system_call_argument(index) == X86_R10 && x86_is_r10_dead(image, address);
}
