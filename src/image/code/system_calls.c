#include "image/code/system_calls.h"

#include "arch/x86_64/code/decode.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"

#include <string.h>

enum { CHUNK = 1 << 20, LONGEST_FUNCTION = 1 << 20, LEAD = 256, STEPS_OF_EVIDENCE = 40 };

struct step {
    uint32_t offset, target; /* in the function; the target is of a direct jump or branch, or else UINT32_MAX */
    uint8_t length;
    bool falls_through, is_filler, is_target, is_usual;
    uint16_t visited; /* a bit for each register that the search in hand has followed back to here */
};

struct function {
    uint64_t start, size;
    uint8_t *bytes;
    struct {
        VECTOR_OF(struct step);
    } steps;
    bool jumps_indirectly;
};

static bool decode_step(const struct function *function, uint64_t offset, struct x86_instruction *out)
{
    return x86_decode(function->bytes + offset, function->size - offset, function->start + offset, out);
}

/* Whether compilers make such instructions. Random bytes soon decode to one of another kind, or to none. */
static bool is_usual(const ZydisDecodedInstruction *decoded)
{
    static const uint8_t unusual[] = {0x6c, 0x6d, 0x6e, 0x6f, 0x8c, 0x8e, 0x9b, 0x9e, 0x9f, 0xa0, 0xa1, 0xa2,
                                      0xa3, 0xac, 0xad, 0xc8, 0xca, 0xcb, 0xcf, 0xd7, 0xe0, 0xe1, 0xe2, 0xe4,
                                      0xe5, 0xe6, 0xe7, 0xec, 0xed, 0xee, 0xef, 0xf1, 0xf5, 0xfa, 0xfb};
    return decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT ||
           !memchr(unusual, decoded->opcode, sizeof unusual);
}

static void decode_function(struct function *function, struct arena *arena)
{
    bool *is_target = ARENA_ARRAY(arena, bool, function->size);
    for (uint32_t offset = 0; offset < function->size;) {
        struct x86_instruction instruction;
        struct step step = {offset, UINT32_MAX, 1};
        if (decode_step(function, offset, &instruction)) {
            enum x86_flow flow = instruction.flow;
            step.length = instruction.decoded.length;
            step.falls_through = flow == X86_GOES_ON || flow == X86_BRANCHES || flow == X86_BRANCHES_OTHER;
            step.is_usual = is_usual(&instruction.decoded);
            step.is_filler = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP;
            function->jumps_indirectly |= flow == X86_JUMPS_INDIRECTLY;
            if (flow != X86_GOES_ON && instruction.target - function->start < function->size)
                is_target[step.target = instruction.target - function->start] = true;
        }
        VECTOR_PUSH(arena, &function->steps, step);
        offset += step.length;
    }
    VECTOR_EACH(step, &function->steps)
        step->is_target = is_target[step->offset];
}

/* The value of `wanted` after a step that may set it. */
struct effect {
    enum { LEAVES_ALONE, SETS_CONSTANT, COPIES, SETS_OTHERWISE } kind;
    int32_t value; /* the constant, or the register that is copied */
};

static int register_number(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return -1;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? (int)(whole - ZYDIS_REGISTER_RAX) : -1;
}

static bool survives_calls(int number)
{
    ZydisRegister name = ZYDIS_REGISTER_RAX + number;
    return name == ZYDIS_REGISTER_RBX || name == ZYDIS_REGISTER_RBP || name >= ZYDIS_REGISTER_R12;
}

static struct effect effect_on(const struct function *function, const struct step *step, int wanted)
{
    struct x86_instruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode_step(function, step->offset, &instruction) || !x86_decode_operands(&instruction, operands))
        return (struct effect){SETS_OTHERWISE};
    ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
    bool is_written = (mnemonic == ZYDIS_MNEMONIC_CALL && !survives_calls(wanted)) ||
                      ((mnemonic == ZYDIS_MNEMONIC_SYSCALL || mnemonic == ZYDIS_MNEMONIC_INT) && wanted == 0);
    for (size_t index = 0; index < instruction.decoded.operand_count; index++)
        is_written |=
            register_number(&operands[index]) == wanted && operands[index].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (!is_written)
        return (struct effect){LEAVES_ALONE};
    bool is_whole = instruction.decoded.operand_width >= 32;
    if (is_whole && mnemonic == ZYDIS_MNEMONIC_XOR && register_number(&operands[1]) == wanted)
        return (struct effect){SETS_CONSTANT, 0};
    if (is_whole && mnemonic == ZYDIS_MNEMONIC_MOV && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct effect){SETS_CONSTANT, (int32_t)operands[1].imm.value.s};
    if (is_whole && mnemonic == ZYDIS_MNEMONIC_MOV && register_number(&operands[1]) >= 0)
        return (struct effect){COPIES, register_number(&operands[1])};
    return (struct effect){SETS_OTHERWISE};
}

/* What a register holds just before a step. */
struct question {
    struct step *before;
    int wanted;
};

/* Works backward from a call, along every path, to the steps that set its number. */
struct search {
    struct function *function;
    struct arena *arena;
    struct {
        VECTOR_OF(struct question);
    } questions;
    int32_t number;
    bool has_number, is_uncertain;
};

static void step_back(struct search *search, struct step *step, int wanted)
{
    if (step->visited >> wanted & 1)
        return;
    step->visited |= 1U << wanted;
    struct effect effect = effect_on(search->function, step, wanted);
    if (effect.kind == LEAVES_ALONE || effect.kind == COPIES) {
        VECTOR_PUSH(search->arena, &search->questions,
                    (struct question){step, effect.kind == COPIES ? effect.value : wanted});
        return;
    }
    search->is_uncertain |= effect.kind == SETS_OTHERWISE || (search->has_number && search->number != effect.value);
    search->number = effect.value;
    search->has_number = true;
}

/* What nothing in the function leads to is reached from outside, unless it is padding. An indirect jump may land
 * wherever a direct one does. */
static void answer(struct search *search, struct question question)
{
    struct function *function = search->function;
    struct step *step = question.before;
    bool is_first = step == function->steps.items;
    bool is_fallen_to = !is_first && step[-1].falls_through;
    search->is_uncertain |=
        is_first || (step->is_target ? function->jumps_indirectly : !is_fallen_to && !step->is_filler);
    if (is_fallen_to)
        step_back(search, step - 1, question.wanted);
    if (step->is_target)
        VECTOR_EACH(source, &function->steps)
            if (source->target == step->offset)
                step_back(search, source, question.wanted);
}

static int32_t find_number(struct function *function, struct step *call, struct arena *arena)
{
    enum { EFFORT_LIMIT = 2000 };
    struct search search = {function, arena};
    VECTOR_EACH(step, &function->steps)
        step->visited = 0;
    VECTOR_PUSH(arena, &search.questions, (struct question){call, 0});
    for (unsigned effort = 0; search.questions.count && !search.is_uncertain; effort++) {
        answer(&search, search.questions.items[--search.questions.count]);
        search.is_uncertain |= effort > EFFORT_LIMIT;
    }
    return search.has_number && !search.is_uncertain && search.number >= 0 ? search.number : CALL_SITE_ANY_NUMBER;
}

static bool is_call(const uint8_t *bytes)
{
    return (bytes[0] == 0x0f && bytes[1] == 0x05) || (bytes[0] == 0xcd && bytes[1] == 0x80);
}

/* Code that neither .eh_frame nor a symbol covers is decoded from a little before, by when decoding is in step. */
static struct function bound_function(struct elf_image *image, const struct segment *segment, uint64_t address)
{
    const struct frame_range *frame = frame_range_at(image, address);
    const struct elf_symbol *symbol = frame ? NULL : elf_symbol_surely_at(image, address);
    struct function function = {symbol ? symbol->address : 0, symbol ? symbol->size : 0};
    /* The range of a signal's return starts a byte early, for the sake of unwinders. */
    if (frame)
        function = (struct function){frame->start + frame->is_signal_frame, frame->end - frame->start};
    if (function.size && function.size <= LONGEST_FUNCTION && function.start >= segment->address)
        return function;
    uint64_t start = larger(segment->address, address - smaller(address, LEAD));
    return (struct function){start, address + CALL_SITE_SIZE - start, .jumps_indirectly = true};
}

/* Hand-written assembly keeps tables among its code. Decoding may be out of step in the first few bytes. */
static bool looks_like_code(const struct function *function, const struct step *call)
{
    size_t index = call - function->steps.items;
    for (const struct step *step = call - smaller(index, STEPS_OF_EVIDENCE); step < call; step++)
        if (!step->is_usual && step->offset >= X86_LONGEST)
            return false;
    return true;
}

/* Returns where the function ends. */
static uint64_t search_function(struct elf_image *image, const struct segment *segment, uint64_t address,
                                struct arena *arena, struct call_sites *sites)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct function function = bound_function(image, segment, address);
    uint64_t end = function.start + function.size;
    function.bytes = arena_allocate(&temporary, function.size + X86_LONGEST, 1);
    function.size = elf_image_read(image, function.start, function.bytes, function.size + X86_LONGEST);
    decode_function(&function, &temporary);
    VECTOR_EACH(step, &function.steps) {
        uint64_t place = function.start + step->offset;
        if (place < address || place >= end || step->length != CALL_SITE_SIZE ||
            !is_call(function.bytes + step->offset))
            continue;
        struct call_site site = {place, find_number(&function, step, &temporary), function.bytes[step->offset] == 0xcd};
        if (site.number != CALL_SITE_ANY_NUMBER || looks_like_code(&function, step))
            VECTOR_PUSH(arena, sites, site);
    }
    return end;
}

static void *read_sites(struct elf_image *image, struct arena *arena)
{
    struct call_sites *sites = ARENA_NEW(arena, struct call_sites);
    SCOPED(memory_release) uint8_t *chunk = memory_resize(NULL, CHUNK + 1, 1);
    VECTOR_EACH(segment, elf_image_segments(image)) {
        uint64_t searched = 0;
        for (uint64_t done = 0; segment->executable && done < segment->file_size; done += CHUNK) {
            size_t length = elf_image_read(image, segment->address + done, chunk, CHUNK + 1);
            for (size_t offset = 0; offset + 1 < length; offset++)
                if (is_call(chunk + offset) && segment->address + done + offset >= searched)
                    searched = search_function(image, segment, segment->address + done + offset, arena, sites);
        }
    }
    return sites;
}

const struct call_sites *system_call_sites_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_sites};
    return elf_image_table(image, &kind);
}
