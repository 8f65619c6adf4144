/* Follows control from the start of each function, and counts what the instructions do to %rsp and %rbp. The first way
 * to reach an instruction settles its rule. A call may never return, so the ways that pass fewer calls go first. */
#include "image/unwind/inferred_rows.h"

#include "arch/x86_64/code/decode.h"
#include "base/order.h"
#include "image/elf/elf_symbols.h"
#include "machine/stack_frame.h"

#include <string.h>

enum { WORD = 8, LARGEST_FRAME = 1 << 20 };
enum { BYTE_STARTS = 1, BYTE_STARTS_FUNCTION = 2, BYTE_IS_REACHED = 4 };

/* Each is a distance below the CFA, or 0 if it is not known. */
struct depths {
    int32_t sp, fp;
    int16_t saved_fp;        /* 0 while the caller's is still in the register */
    int16_t saved_goroutine; /* of %r14 */
    bool is_outermost;
};

struct way {
    uint64_t offset;
    struct depths depths;
};

struct ways {
    VECTOR_OF(struct way);
};

struct inference {
    struct code_range stretch;
    uint64_t size;
    uint8_t *code, *marks;
    struct depths *depths; /* before each instruction that is reached */
    struct ways pending, after_calls, switches;
    struct arena arena;
    uint64_t entry; /* the offset at which a program starts, with no caller */
};

static bool decode(const struct inference *inference, uint64_t offset, struct x86_instruction *instruction,
                   ZydisDecodedOperand *operands)
{
    return offset < inference->size &&
           x86_decode(inference->code + offset, inference->size - offset, inference->stretch.start + offset,
                      instruction) &&
           x86_decode_operands(instruction, operands);
}

static void mark_function(struct inference *inference, uint64_t address)
{
    if (code_range_holds(inference->stretch, address))
        inference->marks[address - inference->stretch.start] |= BYTE_STARTS_FUNCTION;
}

static void find_functions(struct inference *inference, struct elf_image *image)
{
    const struct elf_symbols *symbols = elf_symbols_of(image);
    for (size_t index = COUNT_UP_TO(symbols->items, symbols->count, address, inference->stretch.end);
         index-- && symbols->items[index].address >= inference->stretch.start;)
        if (symbols->items[index].kind == ELF_SYMBOL_FUNCTION)
            mark_function(inference, symbols->items[index].address);
    mark_function(inference, elf_image_entry(image));
    inference->entry = elf_image_entry(image) - inference->stretch.start;
    for (uint64_t offset = 0; offset < inference->size; offset++) {
        struct x86_instruction instruction;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (!decode(inference, offset, &instruction, operands))
            continue;
        inference->marks[offset] |= BYTE_STARTS;
        offset += instruction.decoded.length - 1;
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            mark_function(inference, instruction.target);
        else if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RIP)
            mark_function(inference, instruction.address + instruction.decoded.length + operands[1].mem.disp.value);
    }
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name;
}

static int32_t deepen(int32_t depth, int64_t by)
{
    return depth && depth + by >= WORD && depth + by < LARGEST_FRAME ? (int32_t)(depth + by) : 0;
}

/* The depth of what an instruction puts in its first operand. */
static int32_t depth_written(const struct depths *depths, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *source = &operands[1];
    int32_t own = is_register(operands, ZYDIS_REGISTER_RSP) ? depths->sp : depths->fp;
    if ((mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD) &&
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return deepen(own, mnemonic == ZYDIS_MNEMONIC_SUB ? source->imm.value.s : -source->imm.value.s);
    bool is_address = mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE;
    bool is_copy = mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER;
    ZydisRegister from = is_address ? source->mem.base : is_copy ? source->reg.value : ZYDIS_REGISTER_NONE;
    int32_t depth = from == ZYDIS_REGISTER_RSP ? depths->sp : from == ZYDIS_REGISTER_RBP ? depths->fp : 0;
    return deepen(depth, is_address ? -source->mem.disp.value : 0);
}

static void pop(struct depths *depths, bool is_fp)
{
    depths->sp = deepen(depths->sp, -WORD);
    if (is_fp)
        depths->fp = depths->saved_fp = 0;
    if (depths->sp && depths->sp < depths->saved_goroutine)
        depths->saved_goroutine = 0;
}

/* Only the code that starts a program or a thread overwrites %rbp without saving it. */
static void apply(struct depths *depths, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
    bool names_fp = is_register(operands, ZYDIS_REGISTER_RBP);
    bool writes =
        operands->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN && operands->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        depths->sp = deepen(depths->sp, WORD);
        if (names_fp && !depths->saved_fp && depths->sp <= INT16_MAX)
            depths->saved_fp = (int16_t)depths->sp;
        if (is_register(operands, ZYDIS_REGISTER_R14) && !depths->saved_goroutine && depths->sp / WORD <= UINT8_MAX)
            depths->saved_goroutine = (int16_t)depths->sp;
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(depths, names_fp && depths->sp == depths->saved_fp);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        depths->sp = depths->fp;
        pop(depths, true);
    } else if (writes && is_register(operands, ZYDIS_REGISTER_RSP)) {
        depths->sp = depth_written(depths, mnemonic, operands);
    } else if (writes && names_fp) {
        depths->fp = depth_written(depths, mnemonic, operands);
        depths->is_outermost |= mnemonic == ZYDIS_MNEMONIC_XOR && !depths->saved_fp;
    }
}

static void follow_run(struct inference *inference, struct way way)
{
    struct x86_instruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    while (decode(inference, way.offset, &instruction, operands) && !(inference->marks[way.offset] & BYTE_IS_REACHED)) {
        bool is_call = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
        if (inference->marks[way.offset] & BYTE_STARTS_FUNCTION)
            way.depths = (struct depths){ENTRY_SP_TO_CFA, .is_outermost = way.offset == inference->entry};
        inference->marks[way.offset] |= BYTE_IS_REACHED | BYTE_STARTS;
        inference->depths[way.offset] = way.depths;
        if (instruction.decoded.operand_count)
            apply(&way.depths, instruction.decoded.mnemonic, operands);
        way.offset += instruction.decoded.length;
        if (instruction.target && !is_call)
            VECTOR_PUSH(&inference->arena, &inference->pending,
                        (struct way){instruction.target - inference->stretch.start, way.depths});
        if (is_call)
            VECTOR_PUSH(&inference->arena, &inference->after_calls, way);
        if (instruction.flow == X86_JUMPS_INDIRECTLY && way.depths.sp != ENTRY_SP_TO_CFA)
            VECTOR_PUSH(&inference->arena, &inference->switches, way);
        if (is_call || (instruction.flow != X86_GOES_ON && instruction.flow != X86_BRANCHES))
            return;
    }
}

static void follow_all(struct inference *inference)
{
    for (size_t taken = 0; inference->pending.count || taken < inference->after_calls.count;)
        follow_run(inference, inference->pending.count ? inference->pending.items[--inference->pending.count]
                                                       : inference->after_calls.items[taken++]);
    inference->after_calls.count = 0;
}

/* The cases of a switch are the code after it that nothing else reaches. A push there starts another function. */
static void follow_cases(struct inference *inference, struct way way)
{
    for (; way.offset < inference->size && !(inference->marks[way.offset] & BYTE_STARTS_FUNCTION); way.offset++) {
        struct x86_instruction instruction;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (inference->marks[way.offset] != BYTE_STARTS || !decode(inference, way.offset, &instruction, operands) ||
            instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
            continue;
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH)
            return;
        follow_run(inference, way);
        follow_all(inference);
    }
}

static struct unwind_rule rule_for(const struct depths *depths)
{
    if (depths->is_outermost)
        return (struct unwind_rule){.kind = UNWIND_KIND_OUTERMOST};
    if (!depths->sp && !depths->fp)
        return (struct unwind_rule){0};
    struct unwind_rule rule = {depths->sp ?: depths->fp, 0, UNWIND_KIND_DIRECT, depths->sp ? DWARF_SP : DWARF_FP,
                               RETURN_ON_STACK};
    rule.saved_places[SAVED_FP] = depths->saved_fp ? SAVED_AT_CFA : SAVED_UNCHANGED;
    rule.saved_offsets[SAVED_FP] = (int16_t)-depths->saved_fp;
    rule.saved_places[SAVED_SECOND_FP] = SAVED_LOST;
    rule.goroutine_depth = depths->saved_goroutine / WORD;
    return rule;
}

void inferred_rows_add(struct elf_image *image, struct code_range stretch, struct arena *arena,
                       struct unwind_rows *rows)
{
    struct inference inference = {stretch, stretch.end - stretch.start};
    inference.code = ARENA_ARRAY(&inference.arena, uint8_t, inference.size);
    inference.marks = ARENA_ARRAY(&inference.arena, uint8_t, inference.size);
    inference.depths = ARENA_ARRAY(&inference.arena, struct depths, inference.size);
    inference.size = elf_image_read(image, stretch.start, inference.code, inference.size);
    find_functions(&inference, image);
    for (uint64_t offset = 0; offset < inference.size; offset++)
        if (inference.marks[offset] & BYTE_STARTS_FUNCTION && inference.marks[offset] & BYTE_STARTS)
            VECTOR_PUSH(&inference.arena, &inference.pending, (struct way){offset});
    follow_all(&inference);
    for (size_t index = 0; index < inference.switches.count; index++)
        follow_cases(&inference, inference.switches.items[index]);

    struct unwind_rule last = {0};
    for (uint64_t offset = 0; offset < inference.size; offset++) {
        struct unwind_rule rule = inference.marks[offset] & BYTE_STARTS ? rule_for(&inference.depths[offset]) : last;
        if (memcmp(&rule, &last, sizeof rule) != 0)
            VECTOR_PUSH(arena, rows, (struct unwind_row){stretch.start + offset, rule});
        last = rule;
    }
    VECTOR_PUSH(arena, rows, (struct unwind_row){stretch.end});
    arena_free(&inference.arena);
}
