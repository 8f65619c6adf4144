/* BPF to x86-64. The encoding is by hand, since Zydis's encoder takes eight times as long. */
#include "engine/process/translate.h"

#include "arch/x86_64/code/decode.h"
#include "arch/x86_64/jit/offsets.h"
#include "engine/process/optimize/simplify.h"

#include <string.h>

/* r1 to r5 are the argument registers, and r6 to r10 are preserved across calls, in both. R9 to R11 are spare.
 * RBP is r10, and also the top of the probe stack, which grows upward: see support.S. */
static const uint8_t machine_registers[] = {X86_RAX, X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8,
                                            X86_RBX, X86_R13, X86_R14, X86_R15, X86_RBP, X86_R12};

/* Flags of encode() */
enum { WIDE = 1, OF_BYTE = 2, OF_HALF = 4, LOCKED = 8 };

struct fixup {
    size_t end; /* of the instruction whose last four bytes are the distance */
    const size_t *target;
};

struct translator {
    struct text *code;
    struct arena arena;
    uint64_t memory;
    bool is_in_tracer;
    size_t *starts; /* of each routine */
    struct {
        VECTOR_OF(struct fixup);
    } fixups;

    /* Of the routine in hand */
    size_t *positions; /* of each step */
    unsigned saved;    /* a bit for each BPF register that it preserves */
    int32_t growth;    /* of the probe stack, for those and for its own variables */
};

static void put(struct translator *translator, uint64_t value, size_t size)
{
    text_append(translator->code, &value, size);
}

/* Prefixes and the opcode, which has a second byte if it is above 0xff. */
static void put_opcode(struct translator *translator, unsigned flags, unsigned opcode, unsigned first, unsigned second)
{
    unsigned rex = (flags & WIDE ? 8 : 0) | (first >> 3) << 2 | second >> 3;
    if (flags & LOCKED)
        put(translator, 0xf0, 1);
    if (flags & OF_HALF)
        put(translator, 0x66, 1);
    if (rex || flags & OF_BYTE)
        put(translator, 0x40 | rex, 1);
    if (opcode > 0xff)
        put(translator, opcode >> 8, 1);
    put(translator, opcode, 1);
}

/* `first` is the ModRM reg field: a register, or more of the opcode. */
static void encode(struct translator *translator, unsigned flags, unsigned opcode, unsigned first, unsigned second)
{
    put_opcode(translator, flags, opcode, first, second);
    put(translator, 0xc0 | (first & 7) << 3 | (second & 7), 1);
}

static void encode_memory(struct translator *translator, unsigned flags, unsigned opcode, unsigned first, unsigned base,
                          int16_t offset)
{
    bool is_short = offset == (int8_t)offset;
    put_opcode(translator, flags, opcode, first, base);
    put(translator, (is_short ? 0x40 : 0x80) | (first & 7) << 3 | (base & 7), 1);
    put(translator, 0x24, (base & 7) == X86_RSP); /* a SIB byte that names no index */
    put(translator, offset, is_short ? 1 : 4);
}

static void move(struct translator *translator, unsigned flags, unsigned to, unsigned from)
{
    encode(translator, flags, 0x8b, to, from);
}

static void move_constant(struct translator *translator, unsigned to, uint64_t value)
{
    put_opcode(translator, value > UINT32_MAX ? WIDE : 0, 0xb8 | (to & 7), 0, to);
    put(translator, value, value > UINT32_MAX ? 8 : 4);
}

/* `operation` is one of x86's eight: add or adc sbb and sub xor cmp. */
static void operate_constant(struct translator *translator, unsigned flags, unsigned operation, unsigned to,
                             int64_t value)
{
    encode(translator, flags, value == (int8_t)value ? 0x83 : 0x81, operation, to);
    put(translator, value, value == (int8_t)value ? 1 : 4);
}

static void put_target(struct translator *translator, const size_t *target)
{
    put(translator, 0, 4);
    VECTOR_PUSH(&translator->arena, &translator->fixups, (struct fixup){translator->code->length, target});
}

/* The second operand, into X86_R11. */
static void take_source(struct translator *translator, const struct step *instruction, unsigned flags)
{
    if (BPF_SRC(instruction->code) == BPF_X)
        move(translator, flags, X86_R11, machine_registers[instruction->from]);
    else
        move_constant(translator, X86_R11, flags & WIDE ? (uint64_t)instruction->value : (uint32_t)instruction->value);
}

/* In BPF, a division by zero gives zero, and its remainder is the dividend. */
static void translate_division(struct translator *translator, const struct step *instruction, unsigned flags,
                               unsigned to)
{
    bool divides = BPF_OP(instruction->code) == BPF_DIV;
    take_source(translator, instruction, flags);
    move(translator, WIDE, X86_R10, X86_RAX);
    move(translator, WIDE, X86_R9, X86_RDX);
    move(translator, flags, X86_RAX, to);
    move(translator, flags, X86_RDX, X86_RAX);
    encode(translator, WIDE, 0x85, X86_R11, X86_R11);
    put(translator, 0x0774, 2); /* jz, over the next three */
    put(translator, 0xd231, 2); /* xor edx, edx */
    encode(translator, flags, 0xf7, 6, X86_R11);
    put(translator, 0x02eb, 2); /* jmp, over the next */
    put(translator, 0xc031, 2); /* xor eax, eax */
    move(translator, WIDE, X86_R11, divides ? X86_RAX : X86_RDX);
    move(translator, WIDE, X86_RAX, X86_R10);
    move(translator, WIDE, X86_RDX, X86_R9);
    move(translator, flags, to, X86_R11);
}

static void translate_shift(struct translator *translator, const struct step *instruction, unsigned flags, unsigned to)
{
    unsigned kind = BPF_OP(instruction->code) == BPF_LSH ? 4 : BPF_OP(instruction->code) == BPF_RSH ? 5 : 7;
    if (BPF_SRC(instruction->code) == BPF_K) {
        encode(translator, flags, 0xc1, kind, to);
        put(translator, instruction->value, 1);
        return;
    }
    move(translator, flags, X86_R11, to);
    move(translator, WIDE, X86_R10, X86_RCX);
    move(translator, 0, X86_RCX, machine_registers[instruction->from]);
    encode(translator, flags, 0xd3, kind, X86_R11);
    move(translator, WIDE, X86_RCX, X86_R10);
    move(translator, flags, to, X86_R11);
}

static void translate_byte_order(struct translator *translator, const struct step *instruction, unsigned to)
{
    bool swaps = BPF_SRC(instruction->code) == BPF_TO_BE;
    if (swaps)
        put_opcode(translator, WIDE, 0x0fc8 | (to & 7), 0, to);
    for (int shift = swaps ? 5 : 4; shift <= 5 && instruction->value < 64; shift++) {
        encode(translator, WIDE, 0xc1, shift, to);
        put(translator, 64 - instruction->value, 1);
    }
}

static void translate_arithmetic(struct translator *translator, const struct step *instruction)
{
    static const uint8_t operations[] = {
        [BPF_ADD >> 4] = 0, [BPF_OR >> 4] = 1, [BPF_AND >> 4] = 4, [BPF_SUB >> 4] = 5, [BPF_XOR >> 4] = 6};
    unsigned flags = BPF_CLASS(instruction->code) == BPF_ALU64 ? WIDE : 0;
    unsigned to = machine_registers[instruction->to];
    unsigned from = machine_registers[instruction->from];
    bool has_register = BPF_SRC(instruction->code) == BPF_X;
    switch (BPF_OP(instruction->code)) {
    case BPF_MOV:
        if (has_register && from == X86_RBP)
            encode_memory(translator, flags, 0x8d, to, from, instruction->offset);
        else if (has_register)
            move(translator, flags, to, from);
        else
            move_constant(translator, to, flags ? (uint64_t)instruction->value : (uint32_t)instruction->value);
        break;
    case BPF_MUL:
        encode(translator, flags, has_register ? 0x0faf : 0x69, to, has_register ? from : to);
        put(translator, instruction->value, has_register ? 0 : 4);
        break;
    case BPF_NEG:
        encode(translator, flags, 0xf7, 3, to);
        break;
    case BPF_DIV:
    case BPF_MOD:
        translate_division(translator, instruction, flags, to);
        break;
    case BPF_LSH:
    case BPF_RSH:
    case BPF_ARSH:
        translate_shift(translator, instruction, flags, to);
        break;
    case BPF_END:
        translate_byte_order(translator, instruction, to);
        break;
    default:
        if (has_register)
            encode(translator, flags, operations[instruction->code >> 4] << 3 | 3, to, from);
        else
            operate_constant(translator, flags, operations[instruction->code >> 4], to, instruction->value);
    }
}

static void translate_atomic(struct translator *translator, const struct step *instruction, unsigned flags)
{
    unsigned base = machine_registers[instruction->to];
    unsigned value = machine_registers[instruction->from];
    if (instruction->value == BPF_CMPXCHG) {
        encode_memory(translator, flags | LOCKED, 0x0fb1, value, base, instruction->offset);
        move(translator, flags, X86_RAX, X86_RAX);
    } else if (BPF_OP(instruction->value) == BPF_ADD) {
        encode_memory(translator, flags | LOCKED, instruction->value & BPF_FETCH ? 0x0fc1 : 0x01, value, base,
                      instruction->offset);
    } else {
        /* and, or: x86 has no form that fetches, so exchange until it holds. */
        move(translator, WIDE, X86_R9, base);
        move(translator, WIDE, X86_R10, value);
        encode_memory(translator, WIDE, 0x89, X86_RAX, X86_RBP, 0);
        size_t again = translator->code->length;
        encode_memory(translator, flags, 0x8b, X86_RAX, X86_R9, instruction->offset);
        move(translator, flags, X86_R11, X86_RAX);
        encode(translator, flags, BPF_OP(instruction->value) == BPF_AND ? 0x23 : 0x0b, X86_R11, X86_R10);
        encode_memory(translator, flags | LOCKED, 0x0fb1, X86_R11, X86_R9, instruction->offset);
        put(translator, 0x75 | (again - translator->code->length - 2) << 8, 2);
        move(translator, flags, X86_R11, X86_RAX);
        encode_memory(translator, WIDE, 0x8b, X86_RAX, X86_RBP, 0);
        if (instruction->value & BPF_FETCH)
            move(translator, flags, value, X86_R11);
    }
}

static void translate_memory(struct translator *translator, const struct step *instruction)
{
    unsigned size = BPF_SIZE(instruction->code);
    unsigned flags = size == BPF_DW ? WIDE : size == BPF_H ? OF_HALF : size == BPF_B ? OF_BYTE : 0;
    unsigned first = machine_registers[instruction->to];
    unsigned second = machine_registers[instruction->from];
    if (BPF_CLASS(instruction->code) == BPF_LDX) {
        encode_memory(translator, flags & WIDE,
                      size == BPF_B   ? 0x0fb6
                      : size == BPF_H ? 0x0fb7
                                      : 0x8b,
                      first, second, instruction->offset);
    } else if (BPF_CLASS(instruction->code) == BPF_ST) {
        encode_memory(translator, flags, size == BPF_B ? 0xc6 : 0xc7, 0, first, instruction->offset);
        put(translator, instruction->value, size == BPF_B ? 1 : size == BPF_H ? 2 : 4);
    } else if (BPF_MODE(instruction->code) == BPF_ATOMIC) {
        translate_atomic(translator, instruction, flags);
    } else {
        encode_memory(translator, flags, size == BPF_B ? 0x88 : 0x89, second, first, instruction->offset);
    }
}

static struct error *translate_call(struct translator *translator, const struct step *instruction)
{
    const struct {
        int32_t number;
        const char *code;
    } helpers[] = {
        {1, translator->is_in_tracer ? support_checked_lookup : support_lookup},
        {5, support_clock},
        {113, support_copy},
        {115, support_copy_string},
        {181, support_loop},
        {RT_HELPER_THREAD, support_thread},
        {RT_HELPER_READER, support_reader},
        {RT_HELPER_SPIN, support_spin},
        {RT_HELPER_ABANDON, support_abandon},
        {RT_HELPER_SYSCALL, support_syscall},
        {RT_HELPER_IN_PLACE, support_in_place},
    };
    put(translator, 0xe8, 1);
    if (instruction->from == BPF_PSEUDO_CALL) {
        put_target(translator, &translator->starts[instruction->value]);
        return NULL;
    }
    for (size_t each = 0; each < COUNT_OF(helpers); each++) {
        if (helpers[each].number == instruction->value) {
            put(translator, (size_t)(helpers[each].code - support_start) - translator->code->length - 4, 4);
            return NULL;
        }
    }
    return error_new("the runtime calls helper %d, which the process engine lacks", (int)instruction->value);
}

static void translate_branch(struct translator *translator, const struct step *instruction)
{
    static const uint8_t conditions[] = {[BPF_JEQ >> 4] = 4,   [BPF_JNE >> 4] = 5,   [BPF_JSET >> 4] = 5,
                                         [BPF_JGT >> 4] = 7,   [BPF_JGE >> 4] = 3,   [BPF_JLT >> 4] = 2,
                                         [BPF_JLE >> 4] = 6,   [BPF_JSGT >> 4] = 15, [BPF_JSGE >> 4] = 13,
                                         [BPF_JSLT >> 4] = 12, [BPF_JSLE >> 4] = 14};
    unsigned flags = BPF_CLASS(instruction->code) == BPF_JMP ? WIDE : 0;
    unsigned first = machine_registers[instruction->to];
    if (BPF_OP(instruction->code) == BPF_JA) {
        put(translator, 0xe9, 1);
    } else {
        if (BPF_OP(instruction->code) == BPF_JSET) {
            take_source(translator, instruction, flags);
            encode(translator, flags, 0x85, first, X86_R11);
        } else if (BPF_SRC(instruction->code) == BPF_X) {
            encode(translator, flags, 0x3b, first, machine_registers[instruction->from]);
        } else {
            operate_constant(translator, flags, 7, first, instruction->value);
        }
        put(translator, 0x0f | (0x80 | conditions[instruction->code >> 4]) << 8, 2);
    }
    put_target(translator, &translator->positions[instruction->target]);
}

/* The entry saves none, since support.S has. */
static unsigned registers_to_save(const struct routine_code *routine, bool is_entry)
{
    unsigned written = 0;
    VECTOR_EACH(step, &routine->steps)
        written |= step_writes(step);
    return is_entry ? 0 : written & ((1U << BPF_REG_10) - (1U << BPF_REG_6));
}

static int32_t growth_of(const struct routine_code *routine, bool is_entry)
{
    unsigned read = 0;
    VECTOR_EACH(step, &routine->steps)
        read |= step_reads(step);
    return (read >> BPF_REG_10 & 1 ? routine->stack_size : 0) +
           (int32_t)sizeof(uint64_t) * __builtin_popcount(registers_to_save(routine, is_entry));
}

/* `opcode` stores or loads. */
static void transfer_saved(struct translator *translator, unsigned opcode)
{
    int16_t offset = 0;
    for (unsigned each = BPF_REG_6; each < BPF_REG_10; each++) {
        if (translator->saved >> each & 1) {
            encode_memory(translator, WIDE, opcode, machine_registers[each], X86_RBP, offset);
            offset += sizeof(uint64_t);
        }
    }
}

static void put_prologue(struct translator *translator, const struct routine_code *routine, bool is_entry)
{
    translator->saved = registers_to_save(routine, is_entry);
    translator->growth = growth_of(routine, is_entry);
    transfer_saved(translator, 0x89);
    if (is_entry)
        move_constant(translator, machine_registers[REGISTER_MEMORY], translator->memory);
    if (translator->growth)
        operate_constant(translator, WIDE, 0, X86_RBP, translator->growth);
}

static void put_epilogue(struct translator *translator)
{
    if (translator->growth)
        operate_constant(translator, WIDE, 5, X86_RBP, translator->growth);
    transfer_saved(translator, 0x8b);
    put(translator, X86_RET, 1);
}

/* BPF has no recursion. `sizes` has those that are known. */
static size_t measure_stack(const struct routine_codes *routines, size_t index, size_t *sizes)
{
    if (sizes[index])
        return sizes[index];
    size_t deepest = 0;
    VECTOR_EACH(step, &routines->items[index].steps)
        if (step_names_routine(step))
            deepest = larger(deepest, measure_stack(routines, step->value, sizes));
    return sizes[index] = growth_of(&routines->items[index], index == 0) + HELPER_STACK_SIZE + deepest;
}

static void translate_wide_load(struct translator *translator, const struct step *load)
{
    unsigned to = machine_registers[load->to];
    if (load->from == BPF_PSEUDO_FUNC) {
        put_opcode(translator, WIDE, 0x8d, to, 0);
        put(translator, (to & 7) << 3 | X86_RBP, 1); /* from the next instruction */
        put_target(translator, &translator->starts[load->value]);
    } else {
        move_constant(translator, to, load->value);
    }
}

static struct error *translate_routine(struct translator *translator, const struct routine_code *routine, size_t index)
{
    text_repeat(translator->code, (char)X86_INT3, -translator->code->length % 16);
    translator->starts[index] = translator->code->length;
    translator->positions = ARENA_ARRAY(&translator->arena, size_t, routine->steps.count);
    put_prologue(translator, routine, index == 0);
    VECTOR_EACH(instruction, &routine->steps) {
        unsigned class = BPF_CLASS(instruction->code);
        translator->positions[instruction - routine->steps.items] = translator->code->length;
        if (class == BPF_ALU || class == BPF_ALU64)
            translate_arithmetic(translator, instruction);
        else if (class == BPF_LD)
            translate_wide_load(translator, instruction);
        else if (class != BPF_JMP && class != BPF_JMP32)
            translate_memory(translator, instruction);
        else if (BPF_OP(instruction->code) == BPF_EXIT)
            put_epilogue(translator);
        else if (BPF_OP(instruction->code) == BPF_CALL)
            TRY(translate_call(translator, instruction));
        else
            translate_branch(translator, instruction);
    }
    return NULL;
}

struct error *translate_program(const struct linked_program *program, uint64_t memory, bool is_in_tracer,
                                struct text *code, struct translation *out)
{
    struct translator translator = {.code = code, .memory = memory, .is_in_tracer = is_in_tracer};
    struct routine_codes routines = simplify_program(program, memory, &translator.arena);
    translator.starts = ARENA_ARRAY(&translator.arena, size_t, routines.count);
    struct error *error = NULL;
    for (size_t index = 0; index < routines.count && !error; index++)
        if (routines.items[index].steps.count)
            error = translate_routine(&translator, &routines.items[index], index);
    VECTOR_EACH(fixup, &translator.fixups) {
        int32_t distance = (int32_t)(*fixup->target - fixup->end);
        memcpy(code->bytes + fixup->end - sizeof distance, &distance, sizeof distance);
    }
    *out = (struct translation){translator.starts[0],
                                measure_stack(&routines, 0, ARENA_ARRAY(&translator.arena, size_t, routines.count))};
    arena_free(&translator.arena);
    return error;
}
