/* A filter is classic BPF, whose jumps all go forward. So one pass follows every path that unknown values allow: where
 * two paths join, a register stays known only if both agree on it. */
#include "target/process/seccomp.h"

#include "machine/system_call_abi.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ACCUMULATOR = BPF_MEMWORDS, INDEX, CELLS };
enum { MOST_ANCESTORS = 1024 };

struct value {
    uint32_t number;
    bool is_known;
};

struct machine {
    struct value cells[CELLS];
    bool is_reached;
};

static struct value known(uint32_t number)
{
    return (struct value){number, true};
}

static struct value load_data(const struct system_call *call, uint32_t offset)
{
    struct seccomp_data data = {(int)call->number, NATIVE_AUDIT_ARCH, call->place};
    memcpy(data.args, call->arguments, sizeof data.args);
    if (offset > sizeof data - sizeof(uint32_t))
        return (struct value){0};
    struct value value = known(0);
    memcpy(&value.number, (const char *)&data + offset, sizeof value.number);
    if (offset >= offsetof(struct seccomp_data, args))
        value.is_known = !(call->unknown >> (offset - offsetof(struct seccomp_data, args)) / sizeof *data.args & 1);
    else if (offset >= offsetof(struct seccomp_data, instruction_pointer))
        value.is_known = !(call->unknown & SYSTEM_CALL_ANY_PLACE);
    return value;
}

static struct value load(const struct machine *machine, struct sock_filter step, const struct system_call *call)
{
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        return load_data(call, step.k);
    case BPF_MEM:
        return machine->cells[step.k % BPF_MEMWORDS];
    case BPF_LEN:
        return known(sizeof(struct seccomp_data));
    default:
        return known(step.k);
    }
}

static uint32_t calculate(unsigned operation, uint32_t first, uint32_t second)
{
    const uint32_t results[16] = {
        [BPF_ADD >> 4] = first + second,
        [BPF_SUB >> 4] = first - second,
        [BPF_MUL >> 4] = first * second,
        [BPF_DIV >> 4] = second ? first / second : 0,
        [BPF_OR >> 4] = first | second,
        [BPF_AND >> 4] = first & second,
        [BPF_LSH >> 4] = first << second % 32,
        [BPF_RSH >> 4] = first >> second % 32,
        [BPF_NEG >> 4] = -first,
        [BPF_XOR >> 4] = first ^ second,
    };
    return results[operation >> 4];
}

static bool holds(unsigned test, uint32_t first, uint32_t second)
{
    if (test == BPF_JEQ || test == BPF_JSET)
        return test == BPF_JEQ ? first == second : first & second;
    return test == BPF_JGT ? first > second : first >= second;
}

/* False for a place outside the program. */
static bool go_to(struct machine *machines, size_t count, uint64_t place, const struct machine *from)
{
    if (place >= count)
        return false;
    struct machine *to = &machines[place];
    if (!to->is_reached)
        *to = *from;
    for (size_t cell = 0; cell < CELLS; cell++)
        to->cells[cell].is_known &= from->cells[cell].is_known && from->cells[cell].number == to->cells[cell].number;
    return true;
}

static bool is_allowing(struct value result)
{
    uint32_t action = result.number & SECCOMP_RET_ACTION_FULL;
    return result.is_known && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

/* False if the step can end the program with anything but an allowing result. */
static bool take_step(struct seccomp_program program, struct machine *machines, size_t place,
                      const struct system_call *call)
{
    struct sock_filter step = program.instructions[place];
    struct machine machine = machines[place];
    struct value *accumulator = &machine.cells[ACCUMULATOR];
    struct value operand = BPF_SRC(step.code) == BPF_X ? machine.cells[INDEX] : known(step.k);
    bool is_certain = accumulator->is_known && operand.is_known;
    switch (BPF_CLASS(step.code)) {
    case BPF_RET:
        return is_allowing(BPF_RVAL(step.code) == BPF_A ? *accumulator : known(step.k));
    case BPF_JMP:
        if (BPF_OP(step.code) == BPF_JA)
            return go_to(machines, program.count, place + 1 + step.k, &machine);
        bool is_taken = holds(BPF_OP(step.code), accumulator->number, operand.number);
        return go_to(machines, program.count, place + 1 + (is_taken ? step.jt : step.jf), &machine) &&
               (is_certain || go_to(machines, program.count, place + 1 + (is_taken ? step.jf : step.jt), &machine));
    case BPF_ALU:
        if (BPF_OP(step.code) == BPF_DIV && (!operand.is_known || !operand.number))
            return false;
        *accumulator = (struct value){calculate(BPF_OP(step.code), accumulator->number, operand.number), is_certain};
        break;
    case BPF_LD:
    case BPF_LDX:
        machine.cells[BPF_CLASS(step.code) == BPF_LD ? ACCUMULATOR : INDEX] = load(&machine, step, call);
        break;
    case BPF_ST:
    case BPF_STX:
        machine.cells[step.k % BPF_MEMWORDS] = machine.cells[BPF_CLASS(step.code) == BPF_ST ? ACCUMULATOR : INDEX];
        break;
    default:
        machine.cells[ACCUMULATOR] = machine.cells[INDEX] =
            machine.cells[BPF_MISCOP(step.code) == BPF_TAX ? ACCUMULATOR : INDEX];
    }
    return go_to(machines, program.count, place + 1, &machine);
}

enum seccomp_verdict seccomp_run(struct seccomp_program program, const struct system_call *call)
{
    if (!program.count)
        return SECCOMP_FORBIDS;
    SCOPED(memory_release) struct machine *machines = memory_allocate(program.count, sizeof *machines);
    *machines = (struct machine){{[ACCUMULATOR] = known(0), [INDEX] = known(0)}, .is_reached = true};
    for (size_t place = 0; place < program.count; place++)
        if (machines[place].is_reached && !take_step(program, machines, place, call))
            return SECCOMP_FORBIDS;
    return SECCOMP_ALLOWS;
}

static void read_status(pid_t thread, struct text *out)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    if (directory >= 0)
        error_free(procfs_read(directory, "status", out));
}

struct seccomp_filters seccomp_read(pid_t thread, struct arena *arena)
{
    SCOPED(text_free) struct text status = {0};
    read_status(thread, &status);
    long mode = procfs_number(&status, "\nSeccomp:");
    struct seccomp_filters filters = {.unread = !status.length, .is_strict = mode == SECCOMP_MODE_STRICT};
    if (mode != SECCOMP_MODE_FILTER)
        return filters;
    for (long count; (count = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, filters.count, NULL)) > 0;) {
        struct sock_filter *instructions = ARENA_ARRAY(arena, struct sock_filter, count);
        if (ptrace(PTRACE_SECCOMP_GET_FILTER, thread, filters.count, instructions) != count)
            break;
        VECTOR_PUSH(arena, &filters, (struct seccomp_program){instructions, count});
    }
    size_t all = larger(procfs_number(&status, "\nSeccomp_filters:"), 1);
    filters.unread = all - smaller(filters.count, all);
    return filters;
}

enum seccomp_verdict seccomp_run_all(const struct seccomp_filters *filters, const struct system_call *call)
{
    uint32_t number = call->number;
    if (filters->is_strict && number != SYS_read && number != SYS_write && number != SYS_exit &&
        number != SYS_rt_sigreturn)
        return SECCOMP_FORBIDS;
    VECTOR_EACH(program, filters)
        if (seccomp_run(*program, call) == SECCOMP_FORBIDS)
            return SECCOMP_FORBIDS;
    return filters->unread ? SECCOMP_UNKNOWN : SECCOMP_ALLOWS;
}

enum seccomp_verdict seccomp_judge(pid_t stopped_thread, const struct system_call *call)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct seccomp_filters filters = seccomp_read(stopped_thread, &arena);
    return seccomp_run_all(&filters, call);
}

struct ancestor {
    pid_t id;
    size_t filters;
};

struct ancestors {
    VECTOR_OF(struct ancestor);
};

/* From the process itself upward. One that was put into a container has no parent there, but gets the same filters as
 * the container's first process. */
static struct ancestors list_ancestors(pid_t id, struct arena *arena)
{
    struct ancestors ancestors = {0};
    while (ancestors.count < MOST_ANCESTORS) {
        SCOPED(text_free) struct text status = {0};
        read_status(id, &status);
        VECTOR_PUSH(arena, &ancestors, (struct ancestor){id, procfs_number(&status, "\nSeccomp_filters:")});
        if (id == 1)
            break;
        id = (pid_t)procfs_number(&status, "\nPPid:") ?: 1;
    }
    return ancestors;
}

size_t seccomp_count_shared(pid_t process)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ancestors ours = list_ancestors(getpid(), &arena);
    if (!ours.items->filters)
        return 0;
    struct ancestors theirs = list_ancestors(process, &arena);
    VECTOR_EACH(one, &ours)
        VECTOR_EACH(other, &theirs)
            if (one->id == other->id)
                return smaller(one->filters, smaller(ours.items->filters, theirs.items->filters));
    return 0;
}
