/* Works out what an x86-64 instruction reads and writes, from the registers of its frame. */
#include "tools/analyze/crash/faulting_instruction.h"

#include "arch/dwarf_registers.h"
#include "arch/x86_64/code/decode.h"

static uint64_t register_value(const struct frame *frame, ZydisRegister name)
{

    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return 0;

    uint64_t value = frame->registers.values[dwarf_register_of((enum machine_register)(whole - ZYDIS_REGISTER_RAX))];
    unsigned shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
    return value >> shift & UINT64_MAX >> (64 - ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
}

static uint64_t operand_address(const struct frame *frame, const struct x86_instruction *instruction,
                                const ZydisDecodedOperand *operand)
{
    uint64_t base = operand->mem.base == ZYDIS_REGISTER_RIP ? instruction->address + instruction->decoded.length
                                                            : register_value(frame, operand->mem.base);
    /* A push or a call writes below the stack pointer. */
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && operand->mem.base == ZYDIS_REGISTER_RSP &&
        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        base -= operand->size / 8;
    return base + register_value(frame, operand->mem.index) * operand->mem.scale + operand->mem.disp.value;
}

/* The higher, the likelier that it faulted. */
static int suspicion(const struct snapshot *snapshot, const struct access *access, uint64_t fault)
{
    if (fault && fault - access->address < access->size)
        return 3;
    const struct region *region = snapshot_region_at(snapshot, access->address);
    return region && (access->writes ? region->writable : region->readable) ? 1 : 2;
}

struct access access_examine(struct snapshot *snapshot, const struct frame *frame, uint64_t fault)
{
    struct machine_instruction summary;
    struct x86_instruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!snapshot_decode(snapshot, frame_pc(frame), &summary) ||
        !x86_decode(summary.code, summary.length, summary.address, &instruction) ||
        !x86_decode_operands(&instruction, operands))
        return (struct access){0};
    struct access best = {0};
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction.decoded.operand_count;
         operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
            operand->mem.segment == ZYDIS_REGISTER_FS)
            continue;
        struct access access = {.has_memory = true,
                                .address = operand_address(frame, &instruction, operand),
                                .size = operand->size / 8,
                                .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
                                .is_through_frame_pointer = operand->mem.base == ZYDIS_REGISTER_RBP};
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE)
            access.address = frame->registers.values[DWARF_FP];
        if (!best.has_memory || suspicion(snapshot, &access, fault) > suspicion(snapshot, &best, fault))
            best = access;
    }
    best.is_decoded = true;
    best.flow = summary.flow;
    best.operation = summary.operation;
    if (instruction.decoded.operand_count_visible && operands->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        best.has_operand = true;
        best.operand = register_value(frame, operands->reg.value);
    } else if (instruction.decoded.operand_count_visible && operands->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        best.has_operand = operands->mem.segment != ZYDIS_REGISTER_FS &&
                           snapshot_read(snapshot, operand_address(frame, &instruction, operands), &best.operand,
                                         smaller(operands->size / 8, sizeof best.operand));
    }
    return best;
}
