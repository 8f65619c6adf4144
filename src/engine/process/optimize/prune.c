#include "engine/process/optimize/prune.h"

#include "base/table.h"

enum { COLD_WEIGHT = 1, USUAL_WEIGHT = 8, LOOP_WEIGHT = 32 };

struct pruner {
    struct arena *arena;
    struct steps pending;    /* needed, and their operands have yet to be */
    struct table read_words; /* of frames: by the frame and the word's offset */
};

static void need(struct pruner *pruner, struct step *step)
{
    if (!step->is_needed)
        VECTOR_PUSH(pruner->arena, &pruner->pending, step);
    step->is_needed = true;
}

static void **word_of(struct pruner *pruner, struct term address, unsigned byte)
{
    address.addend = (address.addend + byte) & -sizeof(uint64_t);
    return table_slot(&pruner->read_words, pruner->arena, &address, sizeof address);
}

static void need_operands(struct pruner *pruner, struct step *step)
{
    VECTOR_EACH(operand, &step->operands) {
        if (!operand->step)
            continue;
        const struct block *block = step->block;
        operand->step->weight += block->is_cold ? COLD_WEIGHT : block->is_in_loop ? LOOP_WEIGHT : USUAL_WEIGHT;
        if (term_has_location(*operand))
            need(pruner, operand->step);
        if (step->kind == STEP_LOAD && operand->step->kind == STEP_FRAME) {
            *word_of(pruner, *operand, 0) = step;
            *word_of(pruner, *operand, size_of_access(step->code) - 1) = step;
        } else if (operand->step->kind == STEP_FRAME && (step->kind != STEP_STORE || operand != step->operands.items)) {
            operand->step->is_needed = true;
        }
    }
}

/* A store to a frame has one only if the word is read, or if a step that is needed passes the frame's address on. */
static bool has_effect(struct pruner *pruner, const struct step *step)
{
    if (step->kind != STEP_STORE || !term_is_of(step->operands.items[0], STEP_FRAME))
        return step->kind >= STEP_STORE;
    struct term address = step->operands.items[0];
    return address.step->is_needed || *word_of(pruner, address, 0) ||
           *word_of(pruner, address, size_of_access(step->code) - 1);
}

void prune_routine(struct routine *routine, struct arena *arena)
{
    struct pruner pruner = {arena};
    do {
        while (pruner.pending.count)
            need_operands(&pruner, pruner.pending.items[--pruner.pending.count]);
        VECTOR_EACH(block, &routine->blocks)
            VECTOR_EACH(step, &(*block)->steps)
                if (!(*step)->is_needed && has_effect(&pruner, *step))
                    need(&pruner, *step);
    } while (pruner.pending.count);
    VECTOR_EACH(block, &routine->blocks) {
        size_t kept = 0;
        VECTOR_EACH(step, &(*block)->steps)
            if ((*step)->is_needed)
                (*block)->steps.items[kept++] = *step;
        (*block)->steps.count = kept;
    }
}
