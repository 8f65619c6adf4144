#include "tools/analyze/crash/crash.h"
#include "managed/runtimes.h"

#include "base/text.h"
#include "machine/registers.h"
#include "machine/stack_frame.h"
#include "target/c_library.h"
#include "tools/analyze/backtrace.h"
#include "tools/analyze/crash/faulting_instruction.h"
#include "tools/analyze/crash/go_crash.h"
#include "tools/analyze/crash/managed_crash.h"
#include "tools/analyze/crash/musl_check.h"
#include "tools/analyze/crash/saved_trap.h"

#include <inttypes.h>
#include <string.h>

enum {
    NULL_REACH = 64 << 10, /* nothing is mapped below this, so a member of a null pointer falls here */
    LARGEST_FRAME = 1 << 30,
};

struct examination {
    struct snapshot *snapshot;
    const struct stack *stack;
    const struct frame *frame;
    struct access access;
    struct crash crash;
};

PRINTF_LIKE(3, 4) static void conclude(struct examination *work, enum verdict verdict, const char *format, ...)
{
    SCOPED(text_free) struct text action = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&action, format, arguments);
    va_end(arguments);
    work->crash.verdict = verdict;
    work->crash.action = arena_string(&work->snapshot->arena, text_string(&action));
}

const char *crash_signal_name(struct arena *arena, int number)
{
    const char *name = sigabbrev_np(number);
    return name ? arena_format(arena, "SIG%s", name) : arena_format(arena, "signal %d", number);
}

/* Crash handlers, such as Python's, print something and then raise the signal again, or abort. The signal frame still
 * records the fault. Its trap number outlives the fault, though, so it must fit the signal or the instruction. */
static void look_through_handler(struct examination *work, size_t index)
{
    const struct frame *frame = &work->stack->items[index];
    struct saved_trap trap = saved_trap_read(work->snapshot, frame);
    uint64_t address = trap.address;
    struct access access = access_examine(work->snapshot, frame + 1, address);
    int sent = work->crash.signal.si_signo;
    bool explains = address == frame_pc(frame + 1) || (access.has_memory && address - access.address < access.size);
    siginfo_t fault = {.si_signo = sent, .si_code = SI_KERNEL};
    if (trap.kind == TRAP_PAGE && explains) {
        fault.si_signo = sent == SIGBUS ? SIGBUS : SIGSEGV;
        fault.si_code = sent == SIGBUS || snapshot_region_at(work->snapshot, address) ? SEGV_ACCERR : SEGV_MAPERR;
        fault.si_addr = (void *)address;
    } else if (!(trap.kind == TRAP_PROTECTION && sent == SIGSEGV) && !(trap.kind == TRAP_OPCODE && sent == SIGILL) &&
               !(trap.kind == TRAP_DIVIDE && sent == SIGFPE && access.is_decoded)) {
        return;
    }
    work->crash = (struct crash){.signal = fault, .was_handled = true, .frame = index + 1};
}

/* Others, such as Node's, raise it while it is blocked. It then comes as they return, at the instruction that faulted.
 */
static void look_under_fault(struct examination *work)
{
    siginfo_t fault = saved_signal_below(work->snapshot, work->stack->items);
    if (fault.si_signo == work->crash.signal.si_signo && fault.si_code > 0)
        work->crash = (struct crash){.signal = fault, .was_handled = true};
}

/* Whether the frame is the last that could be unwound, because of damage. */
static bool is_at_damage(const struct examination *work)
{
    size_t next = work->crash.frame + 1;
    return work->stack->end == STACK_CORRUPT && (next == work->stack->count || work->stack->items[next].is_guess);
}

/* The access is to the thread's own frame, and that has left the stack by its lower end. */
static bool is_exhaustion(const struct examination *work, uint64_t address)
{
    uint64_t sp = frame_sp(work->frame);
    uint64_t top = work->frame->frame_address;
    if (address < sp - RED_ZONE || address < NULL_REACH)
        return false;
    if (top > sp && top - sp < LARGEST_FRAME && address < top)
        return true;
    return address < sp + RED_ZONE && (address < sp || !is_at_damage(work));
}

static void examine_bad_target(struct examination *work, uint64_t target)
{
    work->crash.has_address = true;
    work->crash.address = target;
    uint64_t popped = 0;
    bool returned = snapshot_read(work->snapshot, frame_sp(work->frame) - sizeof popped, &popped, sizeof popped) &&
                    popped == target && is_at_damage(work);
    if (returned)
        conclude(work, VERDICT_SMASHED_STACK, "returned to 0x%" PRIx64 ", which is not code", target);
    else if (target)
        conclude(work, VERDICT_BAD_CALL, "called 0x%" PRIx64 ", which is not code", target);
    else
        conclude(work, VERDICT_BAD_CALL, "called a null pointer");
}

static void examine_data(struct examination *work, uint64_t address, bool is_reported)
{
    const struct access *access = &work->access;
    const struct region *region = snapshot_region_at(work->snapshot, address);
    const char *verb = !access->has_memory ? "used" : access->writes ? "wrote to" : "read";
    const char *action = arena_format(&work->snapshot->arena, "%s address 0x%" PRIx64, verb, address);
    work->crash.has_address = true;
    work->crash.address = address;
    if (is_reported && work->crash.signal.si_signo == SIGBUS)
        conclude(work, VERDICT_BUS_ERROR, "%s, which %s cannot supply (was it truncated?)", action,
                 region && region->path[0] ? region->path : "the mapping");
    else if (is_exhaustion(work, address))
        conclude(work, VERDICT_STACK_EXHAUSTION, "ran out of stack");
    else if (access->is_through_frame_pointer && is_at_damage(work) &&
             work->frame->frame_address == work->frame->registers.values[DWARF_FP] + FRAME_POINTER_TO_CFA)
        conclude(work, VERDICT_SMASHED_STACK, "used an overwritten frame pointer, 0x%" PRIx64,
                 work->frame->registers.values[DWARF_FP]);
    else if (access->operation == MACHINE_CALL && !access->writes)
        conclude(work, VERDICT_BAD_CALL, "could not read the target of a call from address 0x%" PRIx64, address);
    else if (c_library_of(work->snapshot).kind == LIBRARY_MUSL && frame_is_in_runtime(work->frame) &&
             musl_failed_check(work->snapshot, work->stack) == MUSL_CHECK_HEAP)
        conclude(work, VERDICT_HEAP_CORRUPTION, "%s inside musl's allocator", action);
    else if (address < NULL_REACH)
        conclude(work, VERDICT_NULL_DEREFERENCE, "%s", action);
    else if (!region)
        conclude(work, VERDICT_WILD_POINTER, "%s, where nothing is mapped", action);
    else if (!is_reported && access->size >= 16 && address % access->size)
        conclude(work, VERDICT_MISALIGNED_ACCESS, "%s, which is not a multiple of %zu", action, access->size);
    else if (region->readable && !region->writable && (access->writes || !access->has_memory))
        conclude(work, VERDICT_READ_ONLY_WRITE, "%s, which is read-only", action);
    else
        conclude(work, VERDICT_WILD_POINTER, "%s, which is mapped but closed to it", action);
}

/* musl stops at a privileged instruction when one of its own checks fails. */
static void examine_refusal(struct examination *work)
{
    bool may_be_musl = work->access.flow == CONTROL_STOPS && c_library_of(work->snapshot).kind == LIBRARY_MUSL;
    enum musl_check check = may_be_musl ? musl_failed_check(work->snapshot, work->stack) : MUSL_CHECK_OTHER;
    if (check == MUSL_CHECK_HEAP)
        conclude(work, VERDICT_HEAP_CORRUPTION, "failed a check of musl's allocator");
    else if (check == MUSL_CHECK_STACK)
        conclude(work, VERDICT_SMASHED_STACK, "failed the check of the stack protector");
    else if (may_be_musl)
        conclude(work, VERDICT_ABORT, "stopped itself, as musl does when the heap or the stack is corrupt");
    else
        conclude(work, VERDICT_ILLEGAL_INSTRUCTION, "ran an instruction that the processor refused");
}

/* The processor gives no address for a pointer whose upper bits are wrong: the instruction must tell. */
static void examine_fault(struct examination *work)
{
    const struct access *access = &work->access;
    bool is_reported = work->crash.signal.si_code != SI_KERNEL;
    uint64_t address = is_reported ? (uint64_t)work->crash.signal.si_addr : access->address;
    uint64_t pc = frame_pc(work->frame);
    bool transfers =
        access->operation == MACHINE_CALL || access->flow == CONTROL_JUMPS || access->flow == CONTROL_JUMPS_INDIRECTLY;
    if (!snapshot_is_code(work->snapshot, pc))
        examine_bad_target(work, pc);
    else if (!is_reported && access->flow == CONTROL_RETURNS)
        conclude(work, VERDICT_SMASHED_STACK, "was about to return to 0x%" PRIx64 ", which is not code",
                 snapshot_integer(work->snapshot, frame_sp(work->frame) + ENTRY_SP_TO_CFA - RETURN_ADDRESS_TO_CFA, 8));
    else if (!is_reported && transfers && access->has_operand && !snapshot_is_code(work->snapshot, access->operand))
        conclude(work, VERDICT_BAD_CALL, "called 0x%" PRIx64 ", which is not code", access->operand);
    else if (is_reported || access->has_memory)
        examine_data(work, address, is_reported);
    else if (access->is_decoded)
        examine_refusal(work);
    else
        conclude(work, VERDICT_WILD_POINTER, "used an address that is not valid");
}

static void examine_arithmetic(struct examination *work)
{
    int code = work->crash.signal.si_code;
    if (code == FPE_FLTDIV)
        conclude(work, VERDICT_DIVISION_BY_ZERO, "divided a floating-point number by zero");
    else if (code != FPE_INTDIV && code != SI_KERNEL)
        conclude(work, VERDICT_ARITHMETIC_FAULT, "raised a floating-point exception");
    else if (work->access.has_operand && work->access.operand)
        conclude(work, VERDICT_ARITHMETIC_FAULT, "divided, and the quotient did not fit");
    else
        conclude(work, VERDICT_DIVISION_BY_ZERO, "divided an integer by zero");
}

static bool examine_panic(struct examination *work)
{
    struct panic *panic = &work->crash.panic;
    if (!rust_panic_find(work->snapshot, work->stack, panic))
        return false;
    struct arena *arena = &work->snapshot->arena;
    work->crash.message = panic->message;
    const char *with = panic->message ? arena_format(arena, " with \"%s\"", panic->message) : "";
    if (panic->kind == PANIC_UNWOUND)
        conclude(work, VERDICT_PANIC, "panicked%s, and could unwind no further", with);
    else if (panic->location)
        conclude(work, VERDICT_PANIC, "panicked at %s%s", panic->location, with);
    else
        conclude(work, VERDICT_PANIC, "panicked%s", with);
    return true;
}

static void examine_abort(struct examination *work)
{
    static const struct {
        const char *words;
        enum verdict verdict;
    } signs[] = {
        {"malloc assertion", VERDICT_HEAP_CORRUPTION},
        {"Fatal glibc error: malloc", VERDICT_HEAP_CORRUPTION},
        {"ssertion", VERDICT_FAILED_ASSERTION},
        {"stack smashing", VERDICT_SMASHED_STACK},
        {"buffer overflow", VERDICT_BUFFER_OVERFLOW},
        {"alloc", VERDICT_HEAP_CORRUPTION},
        {"free", VERDICT_HEAP_CORRUPTION},
        {"corrupt", VERDICT_HEAP_CORRUPTION},
        {"chunk", VERDICT_HEAP_CORRUPTION},
        {"tcache", VERDICT_HEAP_CORRUPTION},
        {"", VERDICT_ABORT},
    };
    struct crash *crash = &work->crash;
    crash->message = abort_message(work->snapshot);
    if (!crash->message && examine_panic(work))
        return;
    if (!crash->message && c_library_of(work->snapshot).kind == LIBRARY_MUSL)
        crash->message = musl_assertion(work->snapshot, work->stack);
    for (size_t index = 0; crash->message; index++) {
        if (strstr(crash->message, signs[index].words)) {
            conclude(work, signs[index].verdict, "aborted with \"%s\"", crash->message);
            return;
        }
    }
    crash->exception = abort_exception(work->snapshot, work->snapshot->threads.items, work->stack);
    const struct exception *exception = &crash->exception;
    if (exception->is_uncaught && exception->what)
        conclude(work, VERDICT_UNCAUGHT_EXCEPTION, "threw %s (\"%s\")", exception->type, exception->what);
    else if (exception->is_uncaught)
        conclude(work, VERDICT_UNCAUGHT_EXCEPTION, "threw %s", exception->type);
    else if (exception->type)
        conclude(work, VERDICT_ABORT, "aborted while handling an exception of type %s", exception->type);
    else
        conclude(work, VERDICT_ABORT, "called abort()");
}

/* Older Rust aborts by a trap. */
static void examine_illegal(struct examination *work)
{
    if (work->access.operation != MACHINE_COMPILER_TRAP)
        conclude(work, VERDICT_ILLEGAL_INSTRUCTION, "ran an instruction that this processor lacks");
    else if (!examine_panic(work))
        conclude(work, VERDICT_ILLEGAL_INSTRUCTION, "reached a trap that the compiler left");
}

static bool is_own_signal(const struct examination *work)
{
    const siginfo_t *signal = &work->crash.signal;
    return signal->si_code > 0 || signal->si_pid == work->snapshot->id || signal->si_code == SI_TKILL;
}

static void examine_signal(struct examination *work)
{
    struct snapshot *snapshot = work->snapshot;
    const siginfo_t *signal = &work->crash.signal;
    work->frame = &work->stack->items[work->crash.frame];
    work->access = access_examine(snapshot, work->frame, signal->si_code > 0 ? (uint64_t)signal->si_addr : 0);

    int number = signal->si_signo;
    /* As when a debugger or a probe has stopped it there. */
    if ((!number || number == SIGTRAP) && rust_panic_has_begun(work->stack) && examine_panic(work))
        return;
    const char *name = crash_signal_name(&snapshot->arena, number);
    if (!number)
        conclude(work, VERDICT_PANIC, "panicked");
    else if (!is_own_signal(work))
        conclude(work, VERDICT_SIGNAL, "was sent %s by process %d", name, signal->si_pid);
    else if (number == SIGABRT &&
             (work->crash.has_death || thread_unfinished_call(snapshot->threads.items) < 0)) /* not as it slept */
        examine_abort(work);
    else if (signal->si_code <= 0)
        conclude(work, VERDICT_SIGNAL, "was sent %s by its own process", name);
    else if (number == SIGSEGV || number == SIGBUS)
        examine_fault(work);
    else if (number == SIGFPE)
        examine_arithmetic(work);
    else if (number == SIGILL)
        examine_illegal(work);
    else
        conclude(work, VERDICT_SIGNAL, "got %s (%s)", name, sigdescr_np(number));
}

/* Go handles every fault. One that it does not turn into a panic is explained as in any other language. */
static void examine_go_death(struct examination *work)
{
    struct crash *crash = &work->crash;
    const struct managed_death *death = &crash->death;
    siginfo_t signal = death->signal_frame ? saved_signal_read(work->snapshot, &work->stack->items[death->signal_frame])
                                           : death->fault;
    if (signal.si_signo) {
        crash->signal = signal;
        crash->was_handled = true;
        crash->frame = death->signal_frame ? death->signal_frame + 1 : death->fault_frame;
    }
    if (signal.si_signo && (death->signal_frame || death->is_fatal_error)) {
        examine_signal(work);
        crash->message = crash->message ?: death->fatal_error;
        return;
    }
    crash->has_address = (signal.si_signo == SIGSEGV || signal.si_signo == SIGBUS) && signal.si_code != SI_KERNEL;
    crash->address = (uint64_t)signal.si_addr;
    go_crash_conclude(&work->snapshot->arena, crash);
}

struct crash crash_examine(struct snapshot *snapshot, const struct stack *stack, struct managed_process *runtime)
{
    struct examination work = {snapshot, stack, .crash.signal = snapshot->signal};
    work.crash.has_death = managed_death_read(snapshot, stack, &work.crash.death);
    if (work.crash.has_death) {
        examine_go_death(&work);
        return work.crash;
    }
    struct managed_crash *managed = &work.crash.managed;
    if (runtime && runtime->crash)
        *managed = runtime->crash(runtime, snapshot->threads.items, stack);
    managed_crash_take_raised(snapshot->raised, runtime, managed);
    if (crash_is_managed(&work.crash)) {
        managed_crash_conclude(&snapshot->arena, &work.crash);
        return work.crash;
    }
    if (managed->kind == MANAGED_CRASH_NATIVE_FAULT && !managed->fault.si_signo && managed->fault_frame)
        managed->fault = saved_signal_read(snapshot, &stack->items[managed->fault_frame - 1]);
    if (managed->kind == MANAGED_CRASH_NATIVE_FAULT)
        work.crash = (struct crash){.signal = managed->fault, .was_handled = true, .frame = managed->fault_frame};
    bool is_own = is_own_signal(&work);
    if (work.crash.signal.si_code == SI_TKILL && thread_system_call(&snapshot->threads.items->registers) < 0)
        look_under_fault(&work);
    for (size_t index = 0; is_own && work.crash.signal.si_code <= 0 && index + 1 < stack->count; index++)
        if (stack->items[index].is_signal_frame)
            look_through_handler(&work, index);
    examine_signal(&work);
    return work.crash;
}
