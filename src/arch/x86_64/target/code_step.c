/* Finds a frame's size by following its code, and counting what each instruction does to the stack pointer.
 *
 * Most functions can be followed from the pc to a return. One that never returns is followed the other way round: a
 * word of the stack is its return address if the call before that address leads to the pc, with just that much stack
 * in use. Failing that, it is followed from its symbol. */
#include "target/unwind/code_step.h"

#include "arch/code_patterns.h"
#include "arch/dwarf_registers.h"
#include "arch/x86_64/code/decode.h"
#include "machine/stack_frame.h"
#include "target/symbols/module_debug_info.h"
#include "target/unwind/return_address.h"

#include <string.h>
#include <ucontext.h>

enum { MOST_INSTRUCTIONS = 2000, MOST_FORKS = 64, LARGEST_FRAME = 8192, MOST_CANDIDATES = 16, TRAMPOLINE_BYTES = 16 };
enum { FIXED_CALL_LENGTH = 6 };

/* Where the caller's value of a register is: in the register, nowhere, or at an address. */
enum { UNCHANGED = 0, LOST = 1 };

struct path {
    uint64_t pc, sp, fp;
    uint64_t highest_sp;   /* what lies below this may have been written on the way, so memory does not show it */
    uint64_t highest_call; /* the stack pointer at a call; the return address lies above it */
    bool uses_fp;
    uint64_t where[GENERAL_REGISTERS];
    uint64_t before_push[GENERAL_REGISTERS];
    uint64_t first_push[GENERAL_REGISTERS]; /* the address, or 0 */
};

/* What has been found for one pc. The addresses are those of the frame whose stack pointer was `sp`. */
struct rule {
    bool is_found, uses_fp;
    bool is_by_symbol; /* so the return address needs no call before it */
    uint64_t sp, return_slot;
    uint64_t where[GENERAL_REGISTERS];
};

static int general_register(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return -1;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? (int)(whole - ZYDIS_REGISTER_RAX) : -1;
}

/* The address that an operand counts from the stack pointer or the frame pointer, or 0. */
static uint64_t stack_address(struct path *path, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return 0;
    if (operand->mem.base == ZYDIS_REGISTER_RSP)
        return path->sp + operand->mem.disp.value;
    path->uses_fp = true;
    return operand->mem.base == ZYDIS_REGISTER_RBP && path->fp ? path->fp + operand->mem.disp.value : 0;
}

static void note_store(struct path *path, int number, uint64_t address)
{
    path->before_push[number] = path->where[number];
    if (path->where[number] == UNCHANGED && !path->first_push[number])
        path->first_push[number] = address;
}

static void note_load(struct path *path, int number, uint64_t address)
{
    path->where[number] = address >= path->highest_sp ? address : path->before_push[number];
    if (number == X86_RBP)
        path->fp = 0;
}

static void pop(struct path *path, int number)
{
    if (number >= 0)
        note_load(path, number, path->sp);
    path->sp += WORD_BYTES;
}

/* The stack pointer after an instruction that names it as its destination, or 0. */
static uint64_t new_sp(struct path *path, ZydisMnemonic mnemonic, const ZydisDecodedOperand *source)
{
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant)
        return path->sp + source->imm.value.s;
    if (mnemonic == ZYDIS_MNEMONIC_SUB && is_constant)
        return path->sp - source->imm.value.s;
    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        return stack_address(path, source);
    path->uses_fp = true;
    return mnemonic == ZYDIS_MNEMONIC_MOV && general_register(source) == X86_RBP ? path->fp : 0;
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RSP &&
           operand->mem.index == ZYDIS_REGISTER_NONE && operand->size == 64;
}

static void apply_write(struct path *path, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
    int written = operands->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? general_register(operands) : -1;
    int source = general_register(operands + 1);
    bool moves = mnemonic == ZYDIS_MNEMONIC_MOV;
    if (written == X86_RSP) {
        path->sp = new_sp(path, mnemonic, operands + 1);
    } else if (moves && written == X86_RBP && is_stack_slot(operands + 1)) { /* Go saves it without a push */
        note_load(path, written, stack_address(path, operands + 1));
    } else if (moves && source == X86_RBP && is_stack_slot(operands)) {
        note_store(path, source, stack_address(path, operands));
    } else if (written >= 0) {
        path->where[written] = LOST;
        if (written == X86_RBP)
            path->fp = moves && source == X86_RSP ? path->sp : 0;
    }
}

/* False if the stack pointer can no longer be told. */
static bool apply(struct path *path, const struct machine_instruction *summary)
{
    struct x86_instruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    if (!x86_decode(summary->code, summary->length, summary->address, &instruction) ||
        !x86_decode_operands(&instruction, operands))
        return false;
    ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
    int number = instruction.decoded.operand_count_visible ? general_register(operands) : -1;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        path->sp -= WORD_BYTES;
        if (number >= 0)
            note_store(path, number, path->sp);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(path, number);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        path->uses_fp = true;
        path->sp = path->fp;
        pop(path, X86_RBP);
    } else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        path->highest_call = larger(path->highest_call, path->sp);
    } else if (instruction.decoded.operand_count_visible) {
        apply_write(path, mnemonic, operands);
    }
    path->highest_sp = larger(path->highest_sp, path->sp);
    return path->sp > WORD_BYTES;
}

/* Where a jump or a call through a fixed word goes, as one in the linkage table does; or 0. */
static uint64_t fixed_jump_target(struct snapshot *snapshot, const struct machine_instruction *jump)
{
    struct machine_operand operand;
    if ((jump->flow != CONTROL_JUMPS_INDIRECTLY && jump->operation != MACHINE_CALL) ||
        !decoder_jump_operand(jump, &operand) || operand.base != REGISTER_PC)
        return 0;
    return snapshot_integer(snapshot, jump->address + operand.displacement, WORD_BYTES);
}

uint64_t code_step_callee(struct snapshot *snapshot, uint64_t target)
{
    struct machine_instruction first;
    if (!snapshot_decode(snapshot, target, &first) ||
        (first.operation == MACHINE_BRANCH_TARGET_MARK && !snapshot_decode(snapshot, target + first.length, &first)))
        return target;
    return first.flow == CONTROL_JUMPS_INDIRECTLY ? fixed_jump_target(snapshot, &first) ?: target : target;
}

static bool is_trampoline(struct snapshot *snapshot, uint64_t address)
{
    uint8_t code[TRAMPOLINE_BYTES];
    return snapshot_is_code(snapshot, address) && snapshot_read(snapshot, address, code, sizeof code) &&
           code_is_signal_trampoline(code, sizeof code);
}

static bool holds_return_address(struct snapshot *snapshot, uint64_t slot)
{
    uint64_t address = snapshot_integer(snapshot, slot, WORD_BYTES);
    return return_address_find_call(snapshot, address, &(uint64_t){0}) || is_trampoline(snapshot, address);
}

/* Tries each way from `path` until one reaches the address `goal`, or with no goal a return, and leaves that in `path`.
 * After a call that never returns comes another function, whose return finds the stack as it was at the call. */
static bool follow(struct snapshot *snapshot, struct path *path, uint64_t goal)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table visited = {0};
    struct path forks[MOST_FORKS];
    size_t count = 0;
    while (visited.count < MOST_INSTRUCTIONS) {
        if (goal && path->pc == goal)
            return true;
        void **mark = table_slot(&visited, &arena, (uint64_t[]){path->pc, path->sp}, 2 * sizeof(uint64_t));
        struct machine_instruction next;
        bool goes_on = !*mark && snapshot_is_code(snapshot, path->pc) && snapshot_decode(snapshot, path->pc, &next);
        *mark = snapshot;
        if (goes_on && next.flow == CONTROL_RETURNS) {
            if (!goal && path->sp > path->highest_call && path->sp == path->highest_sp &&
                holds_return_address(snapshot, path->sp))
                return true;
        } else if (goes_on && next.flow != CONTROL_STOPS && apply(path, &next)) {
            if (decoder_is_branch(&next) && count < MOST_FORKS) {
                forks[count] = *path;
                forks[count++].pc = next.target;
            }
            path->pc = decoder_falls_through(&next) ? next.address + next.length
                                                    : next.target ?: fixed_jump_target(snapshot, &next);
            continue;
        }
        if (!count)
            break;
        *path = forks[--count];
    }
    return false;
}

static bool follow_to_return(struct snapshot *snapshot, const struct frame *frame, struct rule *out)
{
    uint64_t sp = frame_sp(frame);
    uint64_t fp = registers_have(&frame->registers, DWARF_FP) ? frame->registers.values[DWARF_FP] : 0;
    struct path path = {frame_pc(frame), sp, fp, sp, frame->is_interrupted ? 0 : sp};
    if (!follow(snapshot, &path, 0))
        return false;
    *out = (struct rule){true, path.uses_fp, .sp = sp, .return_slot = path.sp};
    memcpy(out->where, path.where, sizeof out->where);
    return true;
}

/* The rule is for a function that was entered at `entry`, and so has its addresses relative to any stack. */
static bool follow_from_entry(struct snapshot *snapshot, const struct frame *frame, uint64_t entry, struct rule *out)
{
    uint64_t slot = frame_sp(frame);
    struct path path = {entry, slot, .highest_sp = slot};
    if (!follow(snapshot, &path, frame_pc(frame)) || path.sp > slot)
        return false;
    *out = (struct rule){true, .sp = path.sp, .return_slot = slot};
    for (int number = 0; number < GENERAL_REGISTERS; number++)
        out->where[number] = path.where[number] == UNCHANGED ? UNCHANGED : path.first_push[number] ?: LOST;
    return true;
}

static bool follow_from_call(struct snapshot *snapshot, const struct frame *frame, struct rule *out)
{
    uint64_t sp = frame_sp(frame);
    size_t tried = 0;
    for (uint64_t slot = sp; slot - sp < LARGEST_FRAME && tried < MOST_CANDIDATES; slot += WORD_BYTES) {
        uint64_t address = snapshot_integer(snapshot, slot, WORD_BYTES);
        uint64_t target = 0;
        struct machine_instruction call;
        if (!return_address_find_call(snapshot, address, &target))
            continue;
        if (!target && snapshot_decode(snapshot, address - FIXED_CALL_LENGTH, &call))
            target = fixed_jump_target(snapshot, &call);
        tried++;
        if (target && follow_from_entry(snapshot, frame, target, out) && out->return_slot - out->sp == slot - sp)
            return true;
    }
    return false;
}

static bool follow_from_symbol(struct snapshot *snapshot, const struct frame *frame, struct rule *out)
{
    const struct module *module = frame->module;
    const struct elf_symbol *symbol =
        module->image ? elf_symbol_surely_at(module_bare_image(module), frame_site(frame) - module->bias) : NULL;
    out->is_by_symbol = symbol && symbol->kind == ELF_SYMBOL_FUNCTION &&
                        follow_from_entry(snapshot, frame, symbol->address + module->bias, out);
    return out->is_by_symbol;
}

/* Thousands of threads can stand at one pc, and so can the frames of a recursion. */
static const struct rule *find_rule(struct snapshot *snapshot, const struct frame *frame)
{
    uint64_t site = frame_site(frame);
    struct rule *rule = table_find(&snapshot->code_rules, &site, sizeof site);
    if (rule && !rule->uses_fp)
        return rule;
    if (!rule)
        *table_slot(&snapshot->code_rules, &snapshot->arena, &site, sizeof site) = rule =
            ARENA_NEW(&snapshot->arena, struct rule);
    rule->is_found = follow_to_return(snapshot, frame, rule) || follow_from_call(snapshot, frame, rule) ||
                     follow_from_symbol(snapshot, frame, rule);
    return rule;
}

bool code_step_from_handler(struct snapshot *snapshot, struct frame *frame, struct registers *caller)
{
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8,
                                 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    gregset_t saved;
    if (!snapshot_read(snapshot, frame_sp(frame) + offsetof(ucontext_t, uc_mcontext.gregs), saved, sizeof saved))
        return false;
    for (enum machine_register number = 0; number <= REGISTER_PC; number++)
        registers_set(caller, dwarf_register_of(number), saved[places[number]]);
    frame->is_signal_frame = true;
    return true;
}

bool code_step(struct snapshot *snapshot, struct frame *frame, struct registers *caller)
{
    *caller = (struct registers){0};
    if (is_trampoline(snapshot, frame_pc(frame)))
        return code_step_from_handler(snapshot, frame, caller);
    const struct rule *rule = find_rule(snapshot, frame);
    uint64_t shift = frame_sp(frame) - rule->sp;
    uint64_t slot = rule->return_slot + shift;
    uint64_t address = snapshot_integer(snapshot, slot, WORD_BYTES);
    if (!rule->is_found ||
        !(rule->is_by_symbol ? snapshot_is_code(snapshot, address) : holds_return_address(snapshot, slot)))
        return false;
    frame->frame_address = slot + RETURN_ADDRESS_TO_CFA;
    registers_set(caller, DWARF_PC, address);
    registers_set(caller, DWARF_SP, frame->frame_address);
    for (enum machine_register each = 0; each < REGISTER_PC; each++) {
        enum dwarf_register number = dwarf_register_of(each);
        uint64_t where = rule->where[each];
        if (!dwarf_register_is_preserved(number) || where == LOST)
            continue;
        if (where != UNCHANGED)
            registers_set(caller, number, snapshot_integer(snapshot, where + shift, WORD_BYTES));
        else if (registers_have(&frame->registers, number))
            registers_set(caller, number, frame->registers.values[number]);
    }
    return true;
}
