#include "engine/process/optimize/allocate.h"

enum { MOST_REGISTERS = 32 };

/* Each value is made before it is used, in the order of the blocks. So one pass in that order can give each a place
 * that no live value has. A first pass does that with registers, and a second with words for the values that it
 * spilled. */
struct pass {
    struct routine *routine;
    struct arena *arena;
    bool is_for_words;
    const uint8_t *registers;
    size_t register_count;
    struct steps holders; /* by location; NULL for one that is free */
};

size_t allocate_edge_of(const struct block *block)
{
    size_t edge = 0;
    while (block->successors[0]->predecessors.items[edge] != block)
        edge++;
    return edge;
}

/* From the blocks that use the value, back to the one that makes it. Uses up `pending`. */
static void spread_liveness(struct step *step, struct blocks *pending, struct arena *arena)
{
    while (pending->count) {
        struct block *block = pending->items[--pending->count];
        if (block == step->block || (block->live_in.count && block->live_in.items[block->live_in.count - 1] == step))
            continue;
        VECTOR_PUSH(arena, &block->live_in, step);
        VECTOR_EACH(predecessor, &block->predecessors)
            VECTOR_PUSH(arena, pending, *predecessor);
    }
}

/* A phi uses each operand at the end of a predecessor. */
static void find_liveness(struct routine *routine, struct arena *arena)
{
    struct steps all = {0};
    VECTOR_EACH(block, &routine->blocks) {
        VECTOR_EACH(step, &(*block)->steps) {
            (*step)->last_use = all.count;
            VECTOR_PUSH(arena, &all, *step);
        }
    }
    struct blocks *users = ARENA_ARRAY(arena, struct blocks, all.count);
    VECTOR_EACH(step, &all) {
        bool is_phi = (*step)->kind == STEP_PHI;
        VECTOR_EACH(operand, &(*step)->operands) {
            if (!term_has_location(*operand))
                continue;
            struct block *block = (*step)->block;
            block = is_phi ? block->predecessors.items[operand - (*step)->operands.items] : block;
            operand->step->phi = is_phi ? *step : operand->step->phi;
            if (block != operand->step->block)
                VECTOR_PUSH(arena, &users[operand->step->last_use], block);
        }
    }
    for (size_t index = 0; index < all.count; index++)
        spread_liveness(all.items[index], &users[index], arena);
}

static void find_last_uses(const struct block *block)
{
    VECTOR_EACH(step, &block->live_in)
        (*step)->last_use = 0;
    for (size_t index = 0; index < block->steps.count; index++) {
        struct step *step = block->steps.items[index];
        step->last_use = index;
        VECTOR_EACH(operand, &step->operands)
            if (operand->step && step->kind != STEP_PHI)
                operand->step->last_use = index;
    }
    for (size_t way = 0; way < COUNT_OF(block->successors) && block->successors[way]; way++)
        VECTOR_EACH(step, &block->successors[way]->live_in)
            (*step)->last_use = SIZE_MAX;
    if (!block->successors[0] || block->successors[1])
        return;
    size_t edge = allocate_edge_of(block);
    VECTOR_EACH(step, &block->successors[0]->steps)
        if ((*step)->kind == STEP_PHI && (*step)->operands.items[edge].step)
            (*step)->operands.items[edge].step->last_use = SIZE_MAX;
}

static bool is_free(const struct pass *pass, unsigned location)
{
    return !pass->holders.items[location];
}

static void put(struct pass *pass, struct step *step, unsigned location)
{
    pass->holders.items[location] = step;
    step->location = location;
    pass->routine->registers |= pass->is_for_words ? 0 : 1U << location;
}

/* Whether `other` has had its turn, and its register is free. */
static bool can_follow(const struct pass *pass, const struct step *step, const struct step *other)
{
    return other && other->kind > STEP_ROUTINE && !other->is_spilled && other->block->index <= step->block->index &&
           pass->routine->registers >> other->location & 1 && is_free(pass, other->location);
}

/* A copy is saved where a value has the register of its phi, or of its own operand. */
static void give_register(struct pass *pass, struct step *step)
{
    const struct step *liked = can_follow(pass, step, step->phi) ? step->phi : NULL;
    for (size_t index = 0; !liked && step->phi && index < step->phi->operands.count; index++)
        if (step->phi->operands.items[index].step != step &&
            can_follow(pass, step, step->phi->operands.items[index].step))
            liked = step->phi->operands.items[index].step;
    VECTOR_EACH(operand, &step->operands)
        liked = !liked && can_follow(pass, step, operand->step) ? operand->step : liked;
    if (liked) {
        put(pass, step, liked->location);
        return;
    }
    struct step *lightest = step;
    for (const uint8_t *each = pass->registers; each < pass->registers + pass->register_count; each++) {
        struct step *holder = pass->holders.items[*each];
        if (!holder) {
            put(pass, step, *each);
            return;
        }
        lightest = holder->weight <= lightest->weight ? holder : lightest;
    }
    lightest->is_spilled = true;
    if (lightest != step)
        put(pass, step, lightest->location);
}

static void give_word(struct pass *pass, struct step *step)
{
    unsigned word = 0;
    while (word < pass->holders.count && !is_free(pass, word))
        word++;
    if (word == pass->holders.count)
        VECTOR_PUSH(pass->arena, &pass->holders, NULL);
    put(pass, step, word);
}

static void pass_block(struct pass *pass, const struct block *block)
{
    VECTOR_EACH(holder, &pass->holders)
        *holder = NULL;
    VECTOR_EACH(step, &block->live_in)
        if ((*step)->is_spilled == pass->is_for_words)
            pass->holders.items[(*step)->location] = *step;
    find_last_uses(block);
    for (size_t index = 0; index < block->steps.count; index++) {
        struct step *step = block->steps.items[index];
        for (size_t location = 0; step->kind > STEP_PHI && location < pass->holders.count; location++) {
            if (!is_free(pass, location) && pass->holders.items[location]->last_use <= index)
                pass->holders.items[location] = NULL;
            if (!is_free(pass, location) && !pass->is_for_words)
                step->live_across |= 1U << location;
        }
        if (step->weight && !pass->is_for_words)
            give_register(pass, step);
        else if (step->is_spilled && pass->is_for_words)
            give_word(pass, step);
    }
}

void allocate_routine(struct routine *routine, const uint8_t *registers, size_t count, struct arena *arena)
{
    find_liveness(routine, arena);
    struct step *holders[MOST_REGISTERS];
    struct pass first = {routine, arena, false, registers, count, {holders, MOST_REGISTERS, MOST_REGISTERS}};
    struct pass second = {routine, arena, true, .holders = {ARENA_ARRAY(arena, struct step *, count), 0, count}};
    VECTOR_EACH(block, &routine->blocks)
        pass_block(&first, *block);
    VECTOR_EACH(block, &routine->blocks)
        pass_block(&second, *block);
    routine->spill_count = second.holders.count;
}
