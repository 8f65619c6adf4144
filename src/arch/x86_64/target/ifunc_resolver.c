/* Interprets the few x86-64 instructions of which IFUNC resolvers are made. */
#include "target/symbols/ifunc_resolver.h"

#include "arch/x86_64/code/decode.h"
#include "image/elf/elf_image.h"

enum { MOST_STEPS = 200 };

struct interpreter {
    struct space *space;
    uint64_t address; /* of the instruction in hand */
    uint64_t registers[GENERAL_REGISTERS];
    bool is_known[GENERAL_REGISTERS];
    bool zero, sign, carry, overflow;
    bool is_stuck;
};

static uint64_t narrow(uint64_t value, size_t size)
{
    return size < 8 ? value & ((UINT64_C(1) << (8 * size)) - 1) : value;
}

static bool is_negative(uint64_t value, size_t size)
{
    return size && (value >> (8 * size - 1) & 1);
}

static uint64_t register_value(struct interpreter *machine, uint8_t number)
{
    if (number >= GENERAL_REGISTERS)
        return number == REGISTER_PC ? machine->address : 0;
    machine->is_stuck |= !machine->is_known[number];
    return machine->registers[number];
}

static uint64_t load(struct interpreter *machine, const struct machine_operand *operand)
{
    uint64_t value = register_value(machine, operand->base) + register_value(machine, operand->index) * operand->scale +
                     operand->displacement;
    if (operand->in_memory && !machine->is_stuck) {
        struct error *error = space_read(machine->space, value, &value, operand->size);
        machine->is_stuck = error != NULL;
        error_free(error);
    }
    return narrow(value >> operand->shift, operand->size);
}

static void store(struct interpreter *machine, const struct machine_operand *operand, uint64_t value)
{
    if (operand->in_memory || operand->base >= GENERAL_REGISTERS) {
        machine->is_stuck = true;
        return;
    }
    uint64_t mask = narrow(UINT64_MAX, operand->size) << operand->shift;
    uint64_t kept = operand->size < 4 ? register_value(machine, operand->base) & ~mask : 0;
    machine->registers[operand->base] = kept | (value << operand->shift & mask);
    machine->is_known[operand->base] = true;
}

/* Conditions come in pairs, the odd one the opposite of the even. */
static bool holds(struct interpreter *machine, uint8_t opcode)
{
    enum { PARITY = 5 };
    bool less = machine->sign != machine->overflow;
    const bool conditions[] = {machine->overflow, machine->carry, machine->zero, machine->carry || machine->zero,
                               machine->sign,     false,          less,          less || machine->zero};
    unsigned pair = opcode >> 1 & 7;
    machine->is_stuck |= pair == PARITY;
    return conditions[pair] != (opcode & 1);
}

static void calculate(struct interpreter *machine, ZydisMnemonic mnemonic, const struct machine_operand *operands)
{
    size_t size = operands[0].size;
    uint64_t first = load(machine, &operands[0]);
    uint64_t second = narrow(load(machine, &operands[1]), size);
    uint64_t result = first & second;
    machine->carry = machine->overflow = false;
    if (mnemonic == ZYDIS_MNEMONIC_OR) {
        result = first | second;
    } else if (mnemonic == ZYDIS_MNEMONIC_CMP) {
        result = narrow(first - second, size);
        machine->carry = first < second;
        machine->overflow = is_negative((first ^ second) & (first ^ result), size);
    }
    machine->zero = result == 0;
    machine->sign = is_negative(result, size);
    if (mnemonic == ZYDIS_MNEMONIC_AND || mnemonic == ZYDIS_MNEMONIC_OR)
        store(machine, &operands[0], result);
}

static void execute(struct interpreter *machine, const struct x86_instruction *instruction)
{
    ZydisDecodedOperand decoded[ZYDIS_MAX_OPERAND_COUNT];
    struct machine_operand operands[2] = {0};
    size_t count = instruction->decoded.operand_count_visible;
    machine->is_stuck = count > COUNT_OF(operands) || !x86_decode_operands(instruction, decoded);
    for (size_t index = 0; index < count && !machine->is_stuck; index++)
        machine->is_stuck = !x86_convert_operand(instruction, &decoded[index], &operands[index]);
    if (machine->is_stuck)
        return;

    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
        break;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_LEA:
        store(machine, &operands[0], load(machine, &operands[1]));
        break;
    case ZYDIS_MNEMONIC_NOT:
        store(machine, &operands[0], ~load(machine, &operands[0]));
        break;
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_CMP:
        calculate(machine, instruction->decoded.mnemonic, operands);
        break;
    default:
        if (instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV)
            store(machine, &operands[0], load(machine, &operands[holds(machine, instruction->decoded.opcode)]));
        else
            machine->is_stuck = true;
    }
}

/* The code comes from the file, since memory may hold someone's breakpoints. */
uint64_t ifunc_resolver_interpret(struct space *space, const struct module *module, uint64_t resolver)
{
    struct interpreter machine = {.space = space, .address = resolver + module->bias};
    for (int step = 0; step < MOST_STEPS && !machine.is_stuck; step++) {
        uint8_t code[X86_LONGEST];
        size_t length = elf_image_read(module->image, machine.address - module->bias, code, sizeof code);
        struct x86_instruction instruction;
        if (!x86_decode(code, length, machine.address, &instruction))
            return 0;
        if (instruction.flow == X86_RETURNS)
            return machine.is_known[X86_RAX] ? machine.registers[X86_RAX] : 0;
        bool is_jump = instruction.flow == X86_JUMPS || instruction.flow == X86_BRANCHES;
        if (!is_jump)
            execute(&machine, &instruction);
        bool is_taken = is_jump && (instruction.flow == X86_JUMPS || holds(&machine, instruction.decoded.opcode));
        machine.address = is_taken ? instruction.target : machine.address + instruction.decoded.length;
    }
    return 0;
}
