/* Implements target/kernel/stopped/orc.h for x86-64.
 *
 * A table is two arrays. The first has sorted addresses, each as a distance from its own place. The second has the rule
 * that holds from each on: how to find the CFA, where the frame pointer was saved, and what lies at the CFA. */
#include "target/kernel/stopped/orc.h"

#include "arch/dwarf_registers.h"
#include "base/cursor.h"

enum orc_base { BASE_NONE, BASE_CFA, BASE_DX, BASE_DI, BASE_BP, BASE_SP, BASE_R10, BASE_R13, BASE_AT_BP, BASE_AT_SP };

/* As Linux 6.4 and later number them. Before, the first two have no number. */
enum orc_kind { KIND_UNDEFINED, KIND_END, KIND_CALL, KIND_REGISTERS, KIND_INTERRUPT };

enum { ENTRY_SIZE = 6, CFA_BASE_BIT = 32, FP_BASE_BIT = 36, KIND_BIT = 40, INTERRUPT_WORDS = 5 };

struct rule {
    enum orc_kind kind;
    enum orc_base cfa_base, fp_base;
    int16_t cfa_offset, fp_offset;
    bool was_interrupted; /* the caller */
};

static const char no_rule[] = "the code has no ORC entry";
static const char unreadable[] = "the stack cannot be read";

static struct rule decode_rule(const struct orc_source *source, uint64_t entry)
{
    struct rule rule = {entry >> KIND_BIT & 7, entry >> CFA_BASE_BIT & 15, entry >> FP_BASE_BIT & 15, (int16_t)entry,
                        (int16_t)(entry >> 16)};
    if (source->end_bit)
        rule.kind = rule.cfa_base != BASE_NONE          ? KIND_CALL + (rule.kind & 3)
                    : entry >> source->end_bit % 64 & 1 ? KIND_END
                                                        : KIND_UNDEFINED;
    rule.was_interrupted = source->signal_bit ? entry >> source->signal_bit % 64 & 1 : rule.kind != KIND_CALL;
    return rule;
}

static struct rule find_rule(const struct orc_source *source, const struct kernel_frame *frame)
{
    uint64_t address = kernel_frame_place(frame);
    struct orc_table table = {0};
    if (frame->is_interrupted && address == 0) /* a call through a null pointer */
        return (struct rule){KIND_CALL, BASE_SP, .cfa_offset = sizeof address};
    uint64_t low = 0;
    for (uint64_t high = source->find_table(source->context, address, &table) ? table.count : 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t place = table.addresses + middle * sizeof(int32_t);
        int32_t distance = 0;
        if (!source->read(source->context, place, &distance, sizeof distance))
            return (struct rule){KIND_UNDEFINED};
        if (place + distance <= address)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t entry = 0;
    if (!low || !source->read(source->context, table.entries + (low - 1) * ENTRY_SIZE, &entry, ENTRY_SIZE))
        return (struct rule){KIND_UNDEFINED};
    return decode_rule(source, entry);
}

static bool read_word(const struct orc_source *source, uint64_t address, uint64_t *out)
{
    return source->read(source->context, address, out, sizeof *out);
}

static bool find_frame_address(const struct orc_source *source, const struct rule *rule,
                               const struct registers *registers, uint64_t *out)
{
    static const enum machine_register bases[] = {
        [BASE_DX] = X86_RDX,  [BASE_DI] = X86_RDI,  [BASE_BP] = X86_RBP,    [BASE_SP] = X86_RSP,
        [BASE_R10] = X86_R10, [BASE_R13] = X86_R13, [BASE_AT_BP] = X86_RBP, [BASE_AT_SP] = X86_RSP};
    if (rule->cfa_base < BASE_DX || rule->cfa_base > BASE_AT_SP ||
        !registers_have(registers, dwarf_register_of(bases[rule->cfa_base])))
        return false;
    uint64_t base = registers->values[dwarf_register_of(bases[rule->cfa_base])];
    if (rule->cfa_base == BASE_AT_BP)
        return read_word(source, base + rule->cfa_offset, out);
    if (rule->cfa_base == BASE_AT_SP && !read_word(source, base, &base))
        return false;
    *out = base + rule->cfa_offset;
    return true;
}

/* The processor has pushed the last words of a struct pt_regs, and the kernel perhaps the rest. Until it has, the other
 * registers are still those of the code that was interrupted. */
static bool read_interrupted(const struct orc_source *source, const struct rule *rule, const struct kernel_frame *frame,
                             struct kernel_frame *caller)
{
    uint64_t words[SAVED_REGISTER_WORDS] = {0};
    size_t count = rule->kind == KIND_REGISTERS ? SAVED_REGISTER_WORDS : INTERRUPT_WORDS;
    if (!source->read(source->context, frame->frame_address, words + SAVED_REGISTER_WORDS - count,
                      count * sizeof *words))
        return false;
    struct kernel_cpu saved;
    int64_t call = kernel_cpu_from_saved(words, &saved);
    caller->is_in_user_mode = saved.is_in_user_mode;
    caller->system_call = rule->kind == KIND_REGISTERS ? call : -1;
    caller->registers = rule->kind == KIND_REGISTERS ? saved.registers : frame->registers;
    registers_set(&caller->registers, DWARF_PC, saved.registers.values[DWARF_PC]);
    registers_set(&caller->registers, DWARF_SP, saved.registers.values[DWARF_SP]);
    return true;
}

static bool find_caller(const struct orc_source *source, const struct rule *rule, const struct kernel_frame *frame,
                        struct kernel_frame *caller)
{
    uint64_t word = 0;
    uint64_t frame_pointer = frame->registers.values[DWARF_FP];
    *caller = (struct kernel_frame){.is_interrupted = rule->was_interrupted, .system_call = -1};
    if (rule->kind == KIND_CALL) {
        if (!read_word(source, frame->frame_address - sizeof word, &word))
            return false;
        registers_set(&caller->registers, DWARF_PC, word);
        registers_set(&caller->registers, DWARF_SP, frame->frame_address);
        registers_set(&caller->registers, DWARF_FP, frame_pointer);
    } else if (!read_interrupted(source, rule, frame, caller)) {
        return false;
    }
    if (rule->fp_base == BASE_NONE)
        return true;
    return read_word(source, (rule->fp_base == BASE_CFA ? frame->frame_address : frame_pointer) + rule->fp_offset,
                     &caller->registers.values[DWARF_FP]);
}

/* Only an interrupt, or a rule that reads the CFA from memory or takes it from the frame pointer, changes stacks. */
static bool goes_backwards(const struct rule *rule, const struct kernel_frame *frame)
{
    return rule->kind == KIND_CALL && rule->cfa_base == BASE_SP &&
           frame->frame_address <= frame->registers.values[DWARF_SP];
}

struct kernel_stack orc_unwind(const struct orc_source *source, struct kernel_frame first, size_t most,
                               struct arena *arena)
{
    struct kernel_stack stack = {0};
    for (struct kernel_frame next = first; !stack.problem;) {
        VECTOR_PUSH(arena, &stack, next);
        struct kernel_frame *frame = &stack.items[stack.count - 1];
        struct rule rule = frame->is_in_user_mode ? (struct rule){KIND_END} : find_rule(source, frame);
        if (rule.kind == KIND_END)
            break;
        if (rule.kind == KIND_UNDEFINED || rule.kind > KIND_INTERRUPT)
            stack.problem = no_rule;
        else if (!find_frame_address(source, &rule, &frame->registers, &frame->frame_address) ||
                 !find_caller(source, &rule, frame, &next))
            stack.problem = unreadable;
        else if (goes_backwards(&rule, frame))
            stack.problem = "the stack is damaged";
        else if (rule.kind == KIND_REGISTERS && !kernel_frame_pc(&next) && !next.registers.values[DWARF_SP])
            break; /* a kernel thread has a struct pt_regs of zeroes */
        else if (stack.count >= most)
            stack.problem = "the stack is too deep";
    }
    return stack;
}
