#include "arch/x86_64/jit/computation.h"

static enum x86_operation operation_of(unsigned code)
{
    static const uint8_t operations[] = {[BPF_ADD >> 4] = X86_ADD,
                                         [BPF_OR >> 4] = X86_OR,
                                         [BPF_AND >> 4] = X86_AND,
                                         [BPF_SUB >> 4] = X86_SUBTRACT,
                                         [BPF_XOR >> 4] = X86_XOR};
    return operations[BPF_OP(code) >> 4];
}

static bool is_immediate(struct term term, unsigned flags)
{
    return !term.step && (!(flags & WIDE) || is_displacement(term.addend));
}

/* In BPF, a division by zero gives zero, and its remainder is the dividend. */
static void translate_division(struct emitter *emitter, const struct step *step, unsigned flags)
{
    struct text *code = emitter->code;
    term_load(emitter, X86_RCX, step->operands.items[1]);
    term_load(emitter, X86_RAX, step->operands.items[0]);
    encode_registers(code, flags, 0x8b, X86_RDX, X86_RAX);
    encode_registers(code, flags, 0x85, X86_RCX, X86_RCX);
    encode_number(code, flags ? 0x0774 : 0x0674, 2); /* jz, over the next three */
    encode_number(code, 0xd231, 2);                  /* xor edx, edx */
    encode_registers(code, flags, 0xf7, 6, X86_RCX);
    encode_number(code, 0x02eb, 2); /* jmp, over the next */
    encode_number(code, 0xc031, 2); /* xor eax, eax */
    keep_result(emitter, step, BPF_OP(step->code) == BPF_DIV ? X86_RAX : X86_RDX);
}

static void translate_shift(struct emitter *emitter, const struct step *step, unsigned flags, unsigned to)
{
    unsigned kind = BPF_OP(step->code) == BPF_LSH ? 4 : BPF_OP(step->code) == BPF_RSH ? 5 : 7;
    struct term count = step->operands.items[1];
    if (count.step)
        term_load(emitter, X86_RCX, count);
    unsigned from = term_in_register(emitter, step->operands.items[0], to);
    if (from != to || !flags)
        encode_registers(emitter->code, flags, 0x8b, to, from);
    encode_registers(emitter->code, flags, count.step ? 0xd3 : 0xc1, kind, to);
    encode_number(emitter->code, count.addend, !count.step);
}

static void translate_with_constant(struct emitter *emitter, const struct step *step, unsigned flags, unsigned to)
{
    uint64_t constant = step->operands.items[1].addend;
    unsigned from = term_in_register(emitter, step->operands.items[0], to);
    if (BPF_OP(step->code) == BPF_MUL) {
        encode_registers(emitter->code, flags, 0x69, to, from);
        encode_number(emitter->code, constant, 4);
    } else if (BPF_OP(step->code) == BPF_AND && constant == UINT32_MAX) {
        encode_registers(emitter->code, 0, 0x8b, to, from);
    } else {
        encode_move(emitter->code, to, from);
        encode_immediate(emitter->code, flags, operation_of(step->code), to, (int32_t)constant);
    }
}

static void translate_with_register(struct emitter *emitter, const struct step *step, unsigned flags, unsigned to)
{
    unsigned operation = BPF_OP(step->code);
    unsigned second = term_in_register(emitter, step->operands.items[1], X86_RCX);
    unsigned first = term_in_register(emitter, step->operands.items[0], second == to ? X86_RDX : to);
    if (operation == BPF_ADD && first != to && second != to) {
        encode_memory(emitter->code, flags, 0x8d, to, (struct x86_address){first, 0, true, second});
        return;
    }
    if (second == to && operation != BPF_SUB) {
        second = first;
    } else {
        if (second == to)
            encode_move(emitter->code, second = X86_RCX, to);
        encode_move(emitter->code, to, first);
    }
    encode_registers(emitter->code, flags, operation == BPF_MUL ? 0x0faf : operation_of(operation) << 3 | 3, to,
                     second);
}

void translate_arithmetic(struct emitter *emitter, const struct step *step)
{
    unsigned flags = is_wide(step->code) ? WIDE : 0;
    unsigned to = result_register(step);
    unsigned operation = BPF_OP(step->code);
    struct term second = step->operands.items[1];
    if (operation == BPF_DIV || operation == BPF_MOD) {
        translate_division(emitter, step, flags);
        return;
    }
    if (operation == BPF_END) {
        term_load(emitter, to, step->operands.items[0]);
        encode_in_opcode(emitter->code, WIDE, 0x0fc8, to);
    } else if (operation == BPF_LSH || operation == BPF_RSH || operation == BPF_ARSH) {
        translate_shift(emitter, step, flags, to);
    } else if (is_immediate(second, flags) ||
               (operation == BPF_AND && term_equals(second, term_constant(UINT32_MAX)))) {
        translate_with_constant(emitter, step, flags, to);
    } else {
        translate_with_register(emitter, step, flags, to);
    }
    keep_result(emitter, step, to);
}

static unsigned flags_of_access(const struct step *step)
{
    unsigned size = size_of_access(step->code);
    return size == 8 ? WIDE : size == 2 ? OF_HALF : size == 1 ? OF_BYTE : 0;
}

void translate_load(struct emitter *emitter, const struct step *step)
{
    unsigned flags = flags_of_access(step);
    unsigned opcode = flags == OF_BYTE ? 0x0fb6 : flags == OF_HALF ? 0x0fb7 : 0x8b;
    encode_memory(emitter->code, flags & WIDE, opcode, result_register(step),
                  term_as_address(emitter, step->operands.items[0], X86_RDX));
    keep_result(emitter, step, result_register(step));
}

void translate_store(struct emitter *emitter, const struct step *step)
{
    unsigned flags = flags_of_access(step);
    struct term value = step->operands.items[1];
    struct x86_address address = term_as_address(emitter, step->operands.items[0], X86_RDX);
    if (is_immediate(value, flags)) {
        encode_memory(emitter->code, flags, flags == OF_BYTE ? 0xc6 : 0xc7, 0, address);
        encode_number(emitter->code, value.addend, smaller(size_of_access(step->code), 4));
    } else {
        encode_memory(emitter->code, flags, flags == OF_BYTE ? 0x88 : 0x89, term_in_register(emitter, value, X86_RAX),
                      address);
    }
}

/* x86 has no form of and, or or xor that fetches, so this exchanges until it holds. */
static void fetch_and_operate(struct emitter *emitter, const struct step *step, struct x86_address address)
{
    struct text *code = emitter->code;
    unsigned flags = flags_of_access(step);
    size_t again = code->length;
    encode_memory(code, flags, 0x8b, X86_RAX, address);
    term_load(emitter, X86_RCX, step->operands.items[1]);
    encode_registers(code, flags, operation_of(step->number) << 3 | 3, X86_RCX, X86_RAX);
    encode_memory(code, flags | LOCKED, 0x0fb1, X86_RCX, address);
    encode_number(code, 0x75 | (again - code->length - 2) << 8, 2); /* jnz */
}

void translate_atomic(struct emitter *emitter, const struct step *step)
{
    struct text *code = emitter->code;
    unsigned flags = flags_of_access(step);
    struct term value = step->operands.items[1];
    struct x86_address address = term_as_address(emitter, step->operands.items[0], X86_RDX);
    if (step->number == BPF_CMPXCHG) {
        term_load(emitter, X86_RAX, step->operands.items[2]);
        encode_memory(code, flags | LOCKED, 0x0fb1, term_in_register(emitter, value, X86_RCX), address);
        if (!flags)
            encode_registers(code, 0, 0x8b, X86_RAX, X86_RAX);
    } else if (step->number == BPF_XCHG || (step->weight && BPF_OP(step->number) == BPF_ADD)) {
        term_load(emitter, X86_RAX, value);
        encode_memory(code, flags | LOCKED, step->number == BPF_XCHG ? 0x87 : 0x0fc1, X86_RAX, address);
    } else if (step->weight) {
        fetch_and_operate(emitter, step, address);
    } else {
        encode_memory(code, flags | LOCKED, operation_of(step->number) << 3 | 1,
                      term_in_register(emitter, value, X86_RAX), address);
    }
    keep_result(emitter, step, X86_RAX);
}

unsigned translate_comparison(struct emitter *emitter, const struct step *step)
{
    static const uint8_t conditions[] = {[BPF_JEQ >> 4] = 4,   [BPF_JNE >> 4] = 5,   [BPF_JSET >> 4] = 5,
                                         [BPF_JGT >> 4] = 7,   [BPF_JGE >> 4] = 3,   [BPF_JLT >> 4] = 2,
                                         [BPF_JLE >> 4] = 6,   [BPF_JSGT >> 4] = 15, [BPF_JSGE >> 4] = 13,
                                         [BPF_JSLT >> 4] = 12, [BPF_JSLE >> 4] = 14};
    unsigned flags = is_wide(step->code) ? WIDE : 0;
    bool tests_bits = BPF_OP(step->code) == BPF_JSET;
    unsigned first = term_in_register(emitter, step->operands.items[0], X86_RAX);
    struct term second = step->operands.items[1];
    if (is_immediate(second, flags) && !tests_bits)
        encode_immediate(emitter->code, flags, X86_COMPARE, first, (int32_t)second.addend);
    else
        encode_registers(emitter->code, flags, tests_bits ? 0x85 : 0x3b, first,
                         term_in_register(emitter, second, X86_RCX));
    return conditions[step->code >> 4];
}
