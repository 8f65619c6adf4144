#include "engine/process/optimize/simplify.h"

#include "engine/process/optimize/control_flow.h"
#include "engine/process/optimize/instruction.h"
#include "engine/process/optimize/prune.h"

#include <string.h>

/* In instructions: a function that is always inlined, and one that is while the routine has fewer steps than the last.
 */
enum { TINY_FUNCTION = 24, SHORT_FUNCTION = 2400, LONG_ROUTINE = 12000 };
enum { BPF_STACK_SIZE = 512 };

struct function {
    const struct code *code;
    const struct bpf_insn *instructions;
    struct control_flow flow;
    uint32_t frame_size;
    struct routine *routines[2]; /* the second is for callers that pass the firing's scratch area first */
};

struct simplifier {
    const struct linked_program *program;
    const struct surroundings *surroundings;
    struct arena *arena;
    struct function **function_at; /* by instruction */
    struct step *scratch;
    struct routines routines;
};

/* Of one routine. */
struct builder {
    struct simplifier *simplifier;
    struct folder folder;
    struct routine *routine;
    size_t step_limit;
    struct blocks seldom; /* they are laid out last */
};

struct states {
    VECTOR_OF(struct machine_state *);
};

/* A basic block in one inlined copy of its function. */
struct place_in_copy {
    struct states arrivals;
    struct block *block;
    struct step *phis[BPF_REG_10]; /* of a loop */
    struct blocks layout;
};

struct copy {
    const struct function *function;
    struct place_in_copy *places;
    struct block *entry;
    uint32_t frame_end;
    struct states returns;
};

/* clang reaches the stack through r10 itself, or through a copy to which it then adds a constant. */
static uint32_t measure_frame(const struct bpf_insn *instructions, size_t count)
{
    unsigned copies = 0;
    int64_t depth = 0;
    for (const struct bpf_insn *each = instructions; each < instructions + count; each++) {
        unsigned class = BPF_CLASS(each->code);
        bool is_access = class == BPF_LDX ? each->src_reg == BPF_REG_10
                                          : (class == BPF_ST || class == BPF_STX) && each->dst_reg == BPF_REG_10;
        bool adds = each->code == (BPF_ALU64 + BPF_ADD + BPF_K) && copies >> each->dst_reg & 1;
        int64_t reach = is_access ? -each->off : adds ? -(int64_t)each->imm : 0;
        depth = reach > depth && reach <= BPF_STACK_SIZE ? reach : depth;
        if (each->code == (BPF_ALU64 | BPF_MOV | BPF_X) && each->src_reg == BPF_REG_10)
            copies |= 1U << each->dst_reg;
    }
    return align_up(depth, sizeof(uint64_t));
}

static struct function *examine(const struct simplifier *simplifier, struct function *function)
{
    if (!function->flow.count) {
        function->flow = control_flow_of(function->instructions, function->code->instruction_count, simplifier->arena);
        function->frame_size = measure_frame(function->instructions, function->code->instruction_count);
    }
    return function;
}

/* The one that the instruction calls, or takes the address of. */
static struct function *function_named(const struct simplifier *simplifier, const struct bpf_insn *instruction)
{
    size_t index = instruction - simplifier->program->instructions.items;
    return examine(simplifier, simplifier->function_at[index + 1 + instruction->imm]);
}

static struct block *start_block(struct builder *builder, struct block *dominator, struct blocks *layout)
{
    struct block *block = ARENA_NEW(builder->folder.arena, struct block);
    *block = (struct block){builder->routine->blocks.count, dominator};
    block->is_in_loop = dominator && dominator->is_in_loop;
    VECTOR_PUSH(builder->folder.arena, &builder->routine->blocks, block);
    VECTOR_PUSH(builder->folder.arena, layout, block);
    return builder->folder.block = block;
}

static void link_blocks(struct builder *builder, struct block *from, size_t way, struct block *to)
{
    from->successors[way] = to;
    VECTOR_PUSH(builder->folder.arena, &to->predecessors, from);
}

static struct block *common_dominator(struct block *first, struct block *second)
{
    while (first != second) {
        if (first->index > second->index)
            first = first->dominator;
        else
            second = second->dominator;
    }
    return first;
}

/* Starts the block at which the states meet, and returns the first, changed to what holds for all. */
static struct machine_state *join(struct builder *builder, const struct states *states, unsigned registers,
                                  struct blocks *layout)
{
    struct machine_state *state = states->items[0];
    struct block *block = start_block(builder, state->block, layout);
    VECTOR_EACH(other, states) {
        link_blocks(builder, (*other)->block, 0, block);
        block->dominator = common_dominator(block->dominator, (*other)->block);
        if (*other != state)
            known_memory_meet(&state->memory, &(*other)->memory);
    }
    struct term *operands = ARENA_ARRAY(builder->folder.arena, struct term, states->count);
    for (unsigned number = 0; number < BPF_REG_10; number++) {
        for (size_t index = 0; index < states->count; index++)
            operands[index] = states->items[index]->registers[number];
        if (registers >> number & 1)
            state->registers[number] = fold_phi(&builder->folder, operands, states->count);
    }
    state->block = block;
    return state;
}

/* What a loop changes is unknown in it. Its phis get their other operands as the edges that close it are reached. */
static struct machine_state *enter_loop(struct builder *builder, const struct copy *copy,
                                        const struct basic_block *header, struct place_in_copy *place)
{
    struct machine_state *state = join(builder, &place->arrivals, UINT32_MAX, &place->layout);
    struct block *before = state->block;
    state->block = start_block(builder, copy->function->flow.is_irreducible ? copy->entry : before, &place->layout);
    link_blocks(builder, before, 0, state->block);
    for (unsigned number = 0; number < BPF_REG_10; number++) {
        if (term_is_of(state->registers[number], STEP_FRAME))
            state->registers[number].step->has_escaped = true;
        if (header->loop_writes >> number & 1) {
            place->phis[number] = fold_add(&builder->folder, STEP_PHI, 0, &state->registers[number], 1);
            state->registers[number] = (struct term){place->phis[number]};
        }
    }
    if (header->loop_writes_memory)
        known_memory_overwrite_any(&state->memory);
    known_memory_overwrite_frame(&state->memory, state->registers[BPF_REG_10].step, header->loop_writes_frame);
    if (copy->function->flow.is_irreducible)
        state->memory.count = 0;
    return state;
}

static void arrive(struct builder *builder, const struct copy *copy, const struct basic_block *target,
                   struct machine_state *state)
{
    struct place_in_copy *place = &copy->places[target - copy->function->flow.items];
    if (!place->block) {
        VECTOR_PUSH(builder->folder.arena, &place->arrivals, state);
        return;
    }
    link_blocks(builder, state->block, 0, place->block);
    for (unsigned number = 0; number < BPF_REG_10; number++) {
        if (place->phis[number])
            VECTOR_PUSH(builder->folder.arena, &place->phis[number]->operands, state->registers[number]);
        if (place->phis[number] && term_is_of(state->registers[number], STEP_FRAME))
            state->registers[number].step->has_escaped = true;
    }
}

static struct routine *routine_for(struct simplifier *simplifier, struct function *function, bool takes_scratch);
static struct machine_state *copy_function(struct builder *builder, const struct function *function,
                                           struct machine_state *state, uint32_t frame_start, struct blocks *layout);

/* Returns the state after the call, or NULL if it never returns. */
static struct machine_state *call_function(struct builder *builder, const struct copy *copy, struct function *callee,
                                           struct machine_state *state, struct blocks *layout)
{
    size_t limit = builder->folder.step_count < builder->step_limit ? SHORT_FUNCTION : TINY_FUNCTION;
    if (callee->code->is_cold || callee->code->instruction_count > limit) {
        bool takes_scratch = term_equals(state->registers[BPF_REG_1], (struct term){builder->simplifier->scratch});
        instruction_call(&builder->folder, state, routine_for(builder->simplifier, callee, takes_scratch),
                         callee->code->parameter_count);
        state->block->is_cold |= callee->code->is_cold;
        return state;
    }
    struct term kept[MAX_BPF_REG - BPF_REG_6];
    memcpy(kept, &state->registers[BPF_REG_6], sizeof kept);
    state = copy_function(builder, callee, state, copy->frame_end, layout);
    if (state)
        memcpy(&state->registers[BPF_REG_6], kept, sizeof kept);
    return state;
}

static struct term address_of(struct builder *builder, struct function *function)
{
    struct step *address = ARENA_NEW(builder->folder.arena, struct step);
    *address = (struct step){STEP_ROUTINE, .bounds = BOUNDS_UNKNOWN};
    address->routine = routine_for(builder->simplifier, function, false);
    return (struct term){address};
}

static void branch(struct builder *builder, const struct copy *copy, const struct basic_block *source,
                   struct machine_state *state, struct blocks *layout)
{
    const struct bpf_insn *last = &copy->function->instructions[source->end - 1];
    const struct term operands[] = {state->registers[last->dst_reg], instruction_source(state, last)};
    enum outcome outcome = fold_comparison(&builder->folder, last->code, operands[0], operands[1]);
    if (outcome != OUTCOME_UNKNOWN) {
        arrive(builder, copy, source->successors[outcome == OUTCOME_HOLDS], state);
        return;
    }
    struct block *block = state->block;
    fold_add(&builder->folder, STEP_BRANCH, last->code & ~BPF_X, operands, COUNT_OF(operands));
    struct machine_state *ways[] = {state, arena_copy(builder->folder.arena, state, sizeof *state)};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        ways[way]->block = start_block(builder, block, way ? &builder->seldom : layout);
        link_blocks(builder, block, way, ways[way]->block);
        arrive(builder, copy, source->successors[way], ways[way]);
    }
}

static void copy_block(struct builder *builder, struct copy *copy, const struct basic_block *source)
{
    struct place_in_copy *place = &copy->places[source - copy->function->flow.items];
    struct machine_state *state = source->is_header ? enter_loop(builder, copy, source, place)
                                                    : join(builder, &place->arrivals, UINT32_MAX, &place->layout);
    place->block = state->block;
    state->block->is_in_loop = source->is_in_loop || copy->entry->is_in_loop;
    const struct bpf_insn *end = copy->function->instructions + source->end;
    for (const struct bpf_insn *each = copy->function->instructions + source->start; state && each < end; each++) {
        if (each->code == (BPF_JMP | BPF_CALL) && each->src_reg == BPF_PSEUDO_CALL)
            state = call_function(builder, copy, function_named(builder->simplifier, each), state, &place->layout);
        else if (each->code == (BPF_LD | BPF_IMM | BPF_DW) && each->src_reg == BPF_PSEUDO_FUNC)
            state->registers[each->dst_reg] = address_of(builder, function_named(builder->simplifier, each));
        else
            instruction_run(&builder->folder, state, each);
    }
    if (state && source->successors[0] && source->successors[1])
        branch(builder, copy, source, state, &place->layout);
    else if (state && (source->successors[0] || source->successors[1]))
        arrive(builder, copy, source->successors[0] ?: source->successors[1], state);
    else if (state)
        VECTOR_PUSH(builder->folder.arena, &copy->returns, state);
}

/* clang puts what it takes to be seldom run after the return. */
static void lay_out(struct builder *builder, const struct copy *copy, struct blocks *layout)
{
    const struct control_flow *flow = &copy->function->flow;
    bool has_returned = false;
    VECTOR_EACH(source, flow) {
        const struct place_in_copy *place = &copy->places[source - flow->items];
        bool is_seldom = has_returned || (place->block && place->block->is_cold);
        struct blocks *list = is_seldom ? &builder->seldom : layout;
        VECTOR_EACH(block, &place->layout)
            VECTOR_PUSH(builder->folder.arena, list, *block);
        has_returned |= place->block && !source->successors[0] && !source->successors[1];
    }
}

static struct machine_state *copy_function(struct builder *builder, const struct function *function,
                                           struct machine_state *state, uint32_t frame_start, struct blocks *layout)
{
    struct arena *arena = builder->folder.arena;
    struct copy copy = {function, ARENA_ARRAY(arena, struct place_in_copy, function->flow.count), state->block,
                        frame_start + function->frame_size};
    struct step *frame = ARENA_NEW(arena, struct step);
    *frame = (struct step){STEP_FRAME, .number = (int32_t)copy.frame_end, .bounds = BOUNDS_UNKNOWN};
    state->registers[BPF_REG_10] = (struct term){frame};
    builder->routine->frames_size = larger(builder->routine->frames_size, copy.frame_end);
    arrive(builder, &copy, function->flow.items, state);
    /* Only a loop with two ways in can lead to a block whose turn has passed. */
    for (bool has_copied = true; has_copied;) {
        has_copied = false;
        VECTOR_EACH(source, &function->flow.order) {
            const struct place_in_copy *place = &copy.places[*source - function->flow.items];
            if (place->arrivals.count && !place->block) {
                copy_block(builder, &copy, *source);
                has_copied = true;
            }
        }
    }
    lay_out(builder, &copy, layout);
    return copy.returns.count ? join(builder, &copy.returns, 1U << BPF_REG_0, layout) : NULL;
}

static struct routine *routine_for(struct simplifier *simplifier, struct function *function, bool takes_scratch)
{
    if (function->routines[takes_scratch])
        return function->routines[takes_scratch];
    struct arena *arena = simplifier->arena;
    struct routine *routine = function->routines[takes_scratch] = ARENA_NEW(arena, struct routine);
    bool is_hot = simplifier->surroundings->scratch_size && !function->code->is_cold;
    struct builder builder = {simplifier, {arena, simplifier->surroundings}, routine, is_hot ? LONG_ROUTINE : 0};
    struct machine_state *state = ARENA_NEW(arena, struct machine_state);
    state->block = start_block(&builder, NULL, &routine->layout);
    for (int index = takes_scratch; index < function->code->parameter_count; index++) {
        state->registers[BPF_REG_1 + index].step = fold_add(&builder.folder, STEP_PARAMETER, 0, NULL, 0);
        state->registers[BPF_REG_1 + index].step->number = index;
    }
    if (takes_scratch)
        state->registers[BPF_REG_1].step = simplifier->scratch;
    state = copy_function(&builder, function, state, 0, &routine->layout);
    if (state)
        fold_add(&builder.folder, STEP_RETURN, 0, &state->registers[BPF_REG_0], 1);
    VECTOR_EACH(block, &builder.seldom)
        VECTOR_PUSH(arena, &routine->layout, *block);
    prune_routine(routine, arena);
    VECTOR_EACH(block, &routine->blocks)
        VECTOR_EACH(step, &(*block)->steps)
            routine->writes_callers_memory |= instruction_may_write(&builder.folder, *step);
    VECTOR_PUSH(arena, &simplifier->routines, routine);
    return routine;
}

struct routines simplify_program(const struct linked_program *program, const struct surroundings *surroundings,
                                 struct arena *arena)
{
    struct simplifier simplifier = {program, surroundings, arena};
    simplifier.function_at = ARENA_ARRAY(arena, struct function *, program->instructions.count);
    VECTOR_EACH(linked, &program->functions) {
        struct function *function = simplifier.function_at[linked->start] = ARENA_NEW(arena, struct function);
        *function = (struct function){linked->code, program->instructions.items + linked->start};
    }
    simplifier.scratch = ARENA_NEW(arena, struct step);
    *simplifier.scratch = (struct step){STEP_SCRATCH, .bounds = {surroundings->last_scratch, 3, 0}};
    routine_for(&simplifier, examine(&simplifier, simplifier.function_at[0]), surroundings->scratch_size != 0);
    return simplifier.routines;
}
