/* Routines to x86-64: their blocks and jumps, and the part of a site's stub that depends on the program. */
#include "engine/process/translate.h"

#include "arch/x86_64/code/decode.h"
#include "arch/x86_64/jit/calls.h"
#include "arch/x86_64/jit/computation.h"
#include "arch/x86_64/jit/offsets.h"
#include "engine/process/optimize/allocate.h"
#include "engine/process/optimize/simplify.h"

#include <string.h>

/* The first few are the ones that helpers change, which a firing then saves only once. */
static const uint8_t allocatable[] = {X86_RSI, X86_RDI, X86_R8, X86_R9, X86_RBX, X86_R10, X86_R11, X86_R14, X86_R15};

struct translator {
    struct emitter emitter;
    const struct translation_request *request;
    const struct routine *entry;
    struct translation *out;
};

static bool is_at_site(const struct translator *translator, const struct routine *routine)
{
    return routine == translator->entry && translator->request->surroundings.scratch_size;
}

/* Those that give the successor's phis their values. Returns how many. */
static size_t find_moves(const struct block *block, struct move moves[MAX_BPF_REG])
{
    size_t count = 0;
    size_t edge = allocate_edge_of(block);
    VECTOR_EACH(step, &block->successors[0]->steps) {
        if ((*step)->kind != STEP_PHI)
            break;
        struct move move = moves[count] = move_of(location_of(*step), (*step)->operands.items[edge]);
        count += move.from != (int)move.to || move.term.addend;
    }
    return count;
}

/* Whether it needs no code. One at which a loop starts stays, so that passing over the rest comes to an end. */
static bool is_empty(const struct block *block)
{
    if (!block->predecessors.count || !block->successors[0] ||
        (block->steps.count && block->steps.items[block->steps.count - 1]->kind != STEP_PHI))
        return false;
    VECTOR_EACH(predecessor, &block->predecessors)
        if ((*predecessor)->index >= block->index)
            return false;
    struct move moves[MAX_BPF_REG];
    return find_moves(block, moves) == 0;
}

static const struct block *destination_of(const struct block *block)
{
    while (is_empty(block))
        block = block->successors[0];
    return block;
}

static void put_jump(struct emitter *emitter, const struct block *target, const struct block *next)
{
    if (target == next)
        return;
    encode_number(emitter->code, 0xe9, 1);
    put_target(emitter, target);
}

static void translate_branch(struct emitter *emitter, const struct step *branch, const struct block *next)
{
    const struct block *ways[] = {destination_of(branch->block->successors[0]),
                                  destination_of(branch->block->successors[1])};
    bool inverts = ways[1] == next;
    if (ways[0] != ways[1]) {
        encode_number(emitter->code, 0x0f | (0x80 | (translate_comparison(emitter, branch) ^ inverts)) << 8, 2);
        put_target(emitter, ways[!inverts]);
    }
    put_jump(emitter, ways[inverts], next);
}

/* `opcode` stores or loads. support.S has pushed the three that steps use for themselves. */
static void transfer_program_registers(struct translator *translator, unsigned opcode)
{
    unsigned registers = translator->entry->changed_registers | 1U << MEMORY_REGISTER | 1U << SCRATCH_REGISTER;
    for (unsigned number = X86_RBX; number < GENERAL_REGISTERS; number++)
        if (registers >> number & 1)
            encode_memory(translator->emitter.code, WIDE, opcode, number,
                          (struct x86_address){X86_RBP, (int32_t)(number * sizeof(uint64_t))});
}

/* support.S jumps here with the scratch area in %rcx and the site in %rax. */
static void enter_from_site(struct translator *translator)
{
    static const int32_t pushed[] = {[X86_RAX] = PUSHED_RAX, [X86_RCX] = PUSHED_RCX, [X86_RDX] = PUSHED_RDX};
    struct text *code = translator->emitter.code;
    transfer_program_registers(translator, 0x89);
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        if (!(translator->request->noted_registers >> number & 1))
            continue;
        if (number < COUNT_OF(pushed)) {
            encode_load(code, X86_RDX, (struct x86_address){X86_RBP, HEAD_RSP});
            encode_load(code, X86_RDX, (struct x86_address){X86_RDX, pushed[number]});
        }
        encode_store(code, (struct x86_address){X86_RCX, (int32_t)(SCRATCH_REGISTERS + number * sizeof(uint64_t))},
                     number < COUNT_OF(pushed) ? X86_RDX : number);
    }
    encode_constant(code, MEMORY_REGISTER, translator->emitter.memory);
    encode_move(code, SCRATCH_REGISTER, X86_RCX);
    encode_registers(code, WIDE, X86_SUBTRACT << 3 | 3, SCRATCH_REGISTER, MEMORY_REGISTER);
}

static void enter(struct translator *translator, const struct routine *routine)
{
    if (is_at_site(translator, routine))
        enter_from_site(translator);
    else if (routine == translator->entry)
        encode_constant(translator->emitter.code, MEMORY_REGISTER, translator->emitter.memory);
    struct move moves[ARGUMENT_REGISTERS];
    size_t count = 0;
    VECTOR_EACH(step, &routine->layout.items[0]->steps) {
        if ((*step)->kind != STEP_PARAMETER)
            break;
        unsigned from = is_at_site(translator, routine) ? X86_RAX : register_of_argument((*step)->number);
        moves[count++] = (struct move){location_of(*step), (int)from, {*step}};
    }
    move_all(&translator->emitter, moves, count);
}

static void leave(struct translator *translator, const struct step *step)
{
    struct text *code = translator->emitter.code;
    term_load(&translator->emitter, X86_RAX, step->operands.items[0]);
    if (!is_at_site(translator, translator->emitter.routine)) {
        encode_number(code, X86_RET, 1);
        return;
    }
    translator->out->exit = code->length;
    transfer_program_registers(translator, 0x8b);
    encode_number(code, 0xe9, 1);
    encode_number(code, (size_t)(support_fired - support_start) - code->length - 4, 4);
}

static void translate_block(struct translator *translator, const struct block *block, const struct block *next)
{
    static void (*const translators[STEP_RETURN + 1])(struct emitter *, const struct step *) = {
        [STEP_ARITHMETIC] = translate_arithmetic, [STEP_LOAD] = translate_load, [STEP_STORE] = translate_store,
        [STEP_ATOMIC] = translate_atomic,         [STEP_CALL] = translate_call,
    };
    struct emitter *emitter = &translator->emitter;
    VECTOR_EACH(step, &block->steps) {
        if (translators[(*step)->kind])
            translators[(*step)->kind](emitter, *step);
        else if ((*step)->kind == STEP_BRANCH)
            translate_branch(emitter, *step, next);
        else if ((*step)->kind == STEP_RETURN)
            leave(translator, *step);
    }
    if (block->successors[0] && !block->successors[1]) {
        struct move moves[MAX_BPF_REG];
        move_all(emitter, moves, find_moves(block, moves));
        put_jump(emitter, destination_of(block->successors[0]), next);
    }
}

static void translate_routine(struct translator *translator, const struct routine *routine)
{
    struct emitter *emitter = &translator->emitter;
    struct blocks blocks = {0};
    VECTOR_EACH(block, &routine->layout)
        if (!is_empty(*block))
            VECTOR_PUSH(emitter->arena, &blocks, *block);
    emitter->routine = routine;
    emitter->frames = is_at_site(translator, routine) ? HEAD_SIZE : 0;
    text_repeat(emitter->code, (char)X86_INT3, -emitter->code->length % 16);
    VECTOR_EACH(block, &blocks) {
        (*block)->position = emitter->code->length;
        if (block == blocks.items)
            enter(translator, routine);
        translate_block(translator, *block, block + 1 < blocks.items + blocks.count ? block[1] : NULL);
    }
}

struct error *translate_program(const struct translation_request *request, struct text *code, struct translation *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct routines routines = simplify_program(request->program, &request->surroundings, &arena);
    struct translator translator = {
        {code, &arena, request->surroundings.memory}, request, routines.items[routines.count - 1], out};
    VECTOR_EACH(routine, &routines) {
        allocate_routine(*routine, allocatable, COUNT_OF(allocatable), &arena);
        TRY(calls_measure(*routine, is_at_site(&translator, *routine) ? HEAD_SIZE : 0));
    }
    for (size_t index = routines.count; index-- > 0;)
        translate_routine(&translator, routines.items[index]);
    VECTOR_EACH(fixup, &translator.emitter.fixups) {
        int32_t distance = (int32_t)(fixup->target->position - fixup->end);
        memcpy(code->bytes + fixup->end - sizeof distance, &distance, sizeof distance);
    }
    out->entry = translator.entry->layout.items[0]->position;
    out->stack_size = translator.entry->stack_size;
    return NULL;
}
