#include "compile/listing.h"

static const char *const operations[16] = {
    "+=", "-=", "*=", "/=", "|=", "&=", "<<=", ">>=", "", "%=", "^=", "=", "s>>="};
static const char *const comparisons[16] = {"",    "==", ">", ">=", "&",  "!=", "s>",
                                            "s>=", "",   "",  "<",  "<=", "s<", "s<="};

static void list_second_operand(const struct bpf_insn *instruction, char prefix, struct text *out)
{
    if (BPF_SRC(instruction->code) == BPF_X)
        text_format(out, "%c%u", prefix, instruction->src_reg);
    else
        text_format(out, "%d", instruction->imm);
}

static void list_jump(const struct bpf_insn *instruction, uint32_t position, const char *symbol, struct text *out)
{
    if (BPF_OP(instruction->code) == BPF_CALL) {
        text_format(out, "call %s", symbol);
        return;
    }
    if (BPF_OP(instruction->code) != BPF_JA) {
        text_format(out, "if r%u %s ", instruction->dst_reg, comparisons[instruction->code >> 4]);
        list_second_operand(instruction, 'r', out);
        text_add(out, " ");
    }
    text_format(out, "goto %u", position + 1 + instruction->off);
}

static void list_instruction(const struct bpf_insn *instruction, uint32_t position, const char *symbol,
                             struct text *out)
{
    static const unsigned bits[] = {[BPF_W >> 3] = 32, [BPF_H >> 3] = 16, [BPF_B >> 3] = 8, [BPF_DW >> 3] = 64};
    unsigned size = bits[BPF_SIZE(instruction->code) >> 3];
    unsigned to = instruction->dst_reg;
    char prefix = BPF_CLASS(instruction->code) == BPF_ALU ? 'w' : 'r';
    switch (BPF_CLASS(instruction->code)) {
    case BPF_LD:
        text_format(out, "r%u = %s%s%#llx", to, symbol, symbol[0] ? " + " : "",
                    (unsigned long long)instruction[1].imm << 32 | (uint32_t)instruction->imm);
        break;
    case BPF_LDX:
        text_format(out, "r%u = *(u%u *)(r%u %+d)", to, size, instruction->src_reg, instruction->off);
        break;
    case BPF_ST:
        text_format(out, "*(u%u *)(r%u %+d) = %d", size, to, instruction->off, instruction->imm);
        break;
    case BPF_STX:
        text_format(out, "*(u%u *)(r%u %+d) %s r%u", size, to, instruction->off,
                    BPF_MODE(instruction->code) == BPF_ATOMIC ? "atomic +=" : "=", instruction->src_reg);
        break;
    case BPF_JMP:
        list_jump(instruction, position, symbol, out);
        break;
    default:
        text_format(out, "%c%u %s ", prefix, to, operations[instruction->code >> 4]);
        list_second_operand(instruction, prefix, out);
    }
}

void compilation_list(const struct compilation *compilation, struct text *out)
{
    VECTOR_EACH(clause, &compilation->program->clauses) {
        const struct code *code = compilation->clauses[(*clause)->index].code;
        struct position position = place_position((*clause)->place);
        text_format(out, "\nClause %u, at %s:%u:\n", (*clause)->ordinal + 1, position.file, position.line);
        for (uint32_t index = 0, next = 0; index < code->instruction_count; index++) {
            bool names = next < code->relocation_count && code->relocations[next].instruction == index;
            text_format(out, "%6u: ", index);
            list_instruction(&code->instructions[index], index, names ? code->relocations[next++].symbol : "", out);
            text_add(out, "\n");
            index += BPF_CLASS(code->instructions[index].code) == BPF_LD;
        }
    }
}
