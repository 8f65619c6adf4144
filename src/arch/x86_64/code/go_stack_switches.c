/* These functions are short, and each lays out its instructions in the order in which they run. So one pass from the
 * start finds where %rsp leaves the function's frame, and where it is back. See asm_amd64.s in Go's runtime. */
#include "image/go/go_stack_switches.h"

#include "arch/dwarf_registers.h"
#include "arch/x86_64/code/decode.h"
#include "base/text.h"
#include "image/go/go_records.h"
#include "image/unwind/unwind_rows.h"

enum { LONGEST_FUNCTION = 64 << 10 };

static const struct {
    const char *name;
    enum unwind_kind kind;
} switchers[] = {
    {"runtime.systemstack", UNWIND_KIND_GO_SYSTEM_STACK},
    {"runtime.morestack", UNWIND_KIND_GO_SUSPENDED},
    {"runtime.mcall", UNWIND_KIND_GO_SUSPENDED},
    {"runtime.asmcgocall", UNWIND_KIND_GO_CALLS_C},
    {"runtime.cgocallback", UNWIND_KIND_GO_CALLED_BACK},
    {"runtime.clone", UNWIND_KIND_OUTERMOST},
    {"gogo", UNWIND_KIND_OUTERMOST},
};

struct reader {
    struct cursor code;
    uint64_t address;
    struct x86_instruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct reader read_function(struct elf_image *image, const struct go_function *function, struct arena *arena)
{
    size_t size = smaller(function->end - function->entry, LONGEST_FUNCTION);
    void *code = arena_allocate(arena, size, 1);
    return (struct reader){cursor_over(code, elf_image_read(image, function->entry, code, size)), function->entry};
}

static bool read_next(struct reader *reader)
{
    if (!reader->code.left ||
        !x86_decode(reader->code.next, reader->code.left, reader->address, &reader->instruction) ||
        !x86_decode_operands(&reader->instruction, reader->operands))
        return false;
    cursor_take(&reader->code, reader->instruction.decoded.length);
    reader->address += reader->instruction.decoded.length;
    return true;
}

static bool is_a(const struct reader *reader, ZydisMnemonic mnemonic)
{
    return reader->instruction.decoded.mnemonic == mnemonic;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name;
}

static bool is_on_stack(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RSP;
}

static bool writes(const struct reader *reader, ZydisRegister name)
{
    for (unsigned index = 0; index < reader->instruction.decoded.operand_count_visible; index++)
        if (is_register(&reader->operands[index], name) &&
            reader->operands[index].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

/* Where a thread's record has the goroutine that it runs, which differs between versions. runtime.systemstack compares
 * with that last, before it saves the goroutine's state by a call. */
static void *find_current_goroutine(struct elf_image *image, struct arena *arena)
{
    int32_t *offset = ARENA_NEW(arena, int32_t);
    const struct go_function *function = go_function_named(image, switchers[0].name);
    if (!function)
        return offset;
    for (struct reader reader = read_function(image, function, arena);
         read_next(&reader) && !is_a(&reader, ZYDIS_MNEMONIC_CALL);)
        if (is_a(&reader, ZYDIS_MNEMONIC_CMP) && reader.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
            *offset = (int32_t)reader.operands[1].mem.disp.value;
    return offset;
}

/* What the instructions so far have done. */
struct progress {
    enum unwind_kind kind; /* that the function has while it is away */
    int32_t current_goroutine;
    bool is_away, has_been_away;
    int32_t delta_at_home;
    enum { FP_UNSET, FP_SET, FP_RESTORED, FP_OVERWRITTEN } fp;
    uint8_t copy_of_sp;  /* the register that last got one */
    int32_t last_stored; /* the offset of the last store to the stack */
    bool has_called;     /* since it left */
};

static struct unwind_rule rule_away(const struct progress *progress)
{
    struct unwind_rule rule = go_plain_rule(progress->delta_at_home);
    rule.kind = progress->kind;
    if (rule.kind == UNWIND_KIND_OUTERMOST)
        return (struct unwind_rule){.kind = rule.kind};
    if (rule.kind == UNWIND_KIND_GO_REBASED) {
        rule.base = DWARF_FP;
        rule.offset = FRAME_POINTER_TO_CFA;
        return progress->fp == FP_SET ? rule : (struct unwind_rule){0};
    }
    if (rule.kind == UNWIND_KIND_GO_CALLS_C && !progress->has_called) {
        rule.kind = UNWIND_KIND_GO_REBASED;
        rule.base = progress->copy_of_sp;
        return rule;
    }
    rule.addend = (int16_t)rule.offset;
    rule.offset = rule.kind == UNWIND_KIND_GO_CALLS_C ? progress->last_stored : progress->current_goroutine;
    return progress->current_goroutine ? rule : (struct unwind_rule){0};
}

/* A function that is none of the runtime's switches is away until it has its caller's frame pointer again. What follows
 * its return may be a part that was moved out of the way. */
static void follow_fp(struct progress *progress, const struct reader *reader, int32_t next_delta)
{
    const ZydisDecodedOperand *source = &reader->operands[1];
    if (writes(reader, ZYDIS_REGISTER_RBP)) {
        bool sets = is_a(reader, ZYDIS_MNEMONIC_LEA) ? is_on_stack(source) : is_register(source, ZYDIS_REGISTER_RSP);
        bool restores = is_a(reader, ZYDIS_MNEMONIC_POP) || (is_a(reader, ZYDIS_MNEMONIC_MOV) && is_on_stack(source));
        progress->fp = progress->fp == FP_UNSET && sets     ? FP_SET
                       : progress->fp == FP_SET && restores ? FP_RESTORED
                                                            : FP_OVERWRITTEN;
    } else if (reader->instruction.flow == X86_RETURNS && progress->fp == FP_RESTORED) {
        progress->fp = FP_SET;
    }
    progress->is_away = progress->has_been_away && progress->fp != FP_RESTORED && next_delta;
}

static void follow(struct progress *progress, const struct reader *reader, int32_t delta, int32_t next_delta)
{
    const ZydisDecodedOperand *operands = reader->operands;
    bool moves = is_a(reader, ZYDIS_MNEMONIC_MOV);
    if (moves && is_register(&operands[1], ZYDIS_REGISTER_RSP) && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        progress->copy_of_sp = dwarf_register_of(ZydisRegisterGetId(operands[0].reg.value) % GENERAL_REGISTERS);
    if (moves && is_on_stack(&operands[0]) && !progress->has_called)
        progress->last_stored = (int32_t)operands[0].mem.disp.value;
    if (writes(reader, ZYDIS_REGISTER_RSP) && delta == next_delta) {
        progress->delta_at_home = progress->is_away ? progress->delta_at_home : delta;
        progress->is_away = !progress->is_away || !moves;
        progress->has_been_away = true;
        progress->has_called = false;
    }
    if (progress->kind == UNWIND_KIND_GO_REBASED)
        follow_fp(progress, reader, next_delta ?: !progress->delta_at_home);
}

void go_stack_switches_add(struct elf_image *image, const struct go_function *function, struct arena *arena,
                           struct unwind_rows *rows)
{
    static const struct elf_table table = {find_current_goroutine};
    struct progress progress = {UNWIND_KIND_GO_REBASED, *(int32_t *)elf_image_table(image, &table)};
    for (size_t index = 0; index < COUNT_OF(switchers); index++)
        if (string_equals(function->name, switchers[index].name))
            progress.kind = switchers[index].kind;

    SCOPED(arena_free) struct arena temporary = {0};
    struct reader reader = read_function(image, function, &temporary);
    struct go_values deltas = go_values_start(function, go_record_of(function).deltas);
    uint64_t address = function->entry;
    for (; read_next(&reader); address = reader.address) {
        int32_t delta = go_values_seek(&deltas, address);
        if (delta < 0 || delta > GO_LARGEST_DELTA)
            break;
        progress.has_called |= progress.is_away && is_a(&reader, ZYDIS_MNEMONIC_CALL);
        unwind_rows_add(rows, address, progress.is_away ? rule_away(&progress) : go_plain_rule(delta), arena);
        follow(&progress, &reader, delta, go_values_seek(&deltas, reader.address));
    }
    unwind_rows_add(rows, address, (struct unwind_rule){0}, arena);
}
